#pragma once

#include <array>
#include <map>

#include "host/statistics/batch_means.hpp"
#include "host/trace/series.hpp"

namespace montegrad::composite {

/// Closes in on a quantile of one run's samples by histograms, each of which takes a pass. Counts add exactly, so any
/// split of the run finds the same one.
class QuantileSearch {
 public:
  QuantileSearch(const trace::Quantile& quantile, Precision precision);

  /// Forgets the counts. What it found in the last run, if there was one, places the first edges.
  void start(std::uint64_t samples, bool is_pilot);
  bool is_done() const;
  /// For the next histogram.
  const std::vector<double>& edges() const { return edges_; }
  /// The mass of each bin is in the columns from `first` on.
  void take(const statistics::BatchMeans& means, int first);

  /// Once it is done: the elements of Quantile::window, and anything that makes the result doubtful.
  std::vector<double> window() const;
  std::string doubt() const;

 private:
  /// The share of the samples that are below a point.
  struct Share {
    double mean = 0, error = 0;
  };
  /// The quantile is at least `low`, and below `high`.
  struct Bracket {
    double low = 0, high = 0;
    Share at_low, at_high;

    double mass() const { return at_high.mean - at_low.mean; }
  };
  struct Brackets {
    Bracket below, centre, above;
  };

  Bracket bracket(double level) const;
  Brackets brackets() const;
  std::vector<Bracket> open_brackets() const;
  double half_width(const Brackets& found) const;
  bool is_one_value(const Bracket& b) const { return key_of(b.high) - key_of(b.low) <= 1; }
  bool is_one_sample(const Bracket& b) const { return b.mass() * samples_ < 1.5; }
  bool is_exact() const;
  double share_below(double x) const;
  void set_edges(std::vector<double> edges);
  void add_edges(double low, double high, int count, std::vector<double>& edges) const;
  /// The numbers of the precision, but for subnormal ones, are numbered in order.
  std::uint64_t key_of(double x) const;
  double value_of(std::uint64_t key) const;

  trace::Quantile quantile_;
  bool is_single_;
  double tail_;
  double samples_ = 0, in_tail_ = 0;  // the second allows for what weights or Sobol points gain
  bool is_pilot_ = false;
  std::map<double, Share> known_;
  std::vector<double> edges_;
};

}  // namespace montegrad::composite
