#pragma once

#include "host/engine/average_state.hpp"
#include "host/engine/batch_sums.hpp"
#include "host/engine/build.hpp"
#include "host/engine/diagnose.hpp"
#include "host/engine/traced_model.hpp"
#include "host/statistics/batch_means.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad::engine {

/// Turns a run's totals into an Estimate, with its errors and warnings.
class Reporter {
 public:
  Reporter(const detail::TracedModel& traced, const Build& build, Hoisted& hoisted);

  const detail::ResultLayout& layout() const { return *layout_; }
  int columns() const { return means_.columns; }

  void warn_in_every_run(const std::string& warning) { standing_warnings_.push_back(warning); }
  /// The number of each parameter's input, with its first component.
  const std::vector<std::pair<std::size_t, int>>& first_components() const { return first_component_of_input_; }

  /// Throws if a result is not finite. Otherwise it also updates `average`, if there is one.
  /// For a step it leaves a search for roots to whoever reads the warnings, and says so with `errors_may_warn`.
  detail::EstimateState report(BatchSums& sums, std::uint64_t samples_done, std::uint64_t seed,
                               detail::AverageState* average, bool is_step);
  /// The first half of that, for a caller that judges the errors itself. The means last until the next run.
  struct Measured {
    const statistics::BatchMeans& means;
    std::vector<std::string> warnings;
    bool has_bent_coins = false;  // see allow_for_crossings
  };
  Measured measure(BatchSums& sums, std::uint64_t seed, detail::AverageState* average);
  /// A square root that reaches 0 in the first samples of a run, which is the last one unless its inputs are given.
  std::optional<Place> root_at_zero(const Partition& partition, std::uint64_t seed, const Snapshots* inputs = nullptr);
  /// A copy of the last run's batch means, beside its statistics.
  std::shared_ptr<const detail::ResultTable> table(const std::vector<Statistic>& statistics) const;

  /// `report` for a pooled row. The state has only the value, and the gradient lasts until the next run.
  struct Pooled {
    detail::EstimateState state;
    detail::Gradient gradient;
  };
  Pooled report_pooled(std::span<const double> row, const Partition& partition, std::uint64_t seed,
                       detail::AverageState* average);
  /// The parameter of each output that is a gradient, by its place in the layout, or `none`.
  const std::vector<int>& parameter_of_output() const { return parameter_of_output_; }
  Error non_finite(const NonFiniteSample& found, const kernels::Slice& slice);
  /// Which components noise reaches, at the current inputs.
  std::vector<bool> random_components();

 private:
  bool has_root();
  void pull_back(std::span<const double> totals, const statistics::Batches& run, statistics::BatchMeans& means);
  std::vector<double> pull_back_one(std::span<const double> totals);
  using Tally = std::function<std::vector<double>(int)>;
  void use_tallies(const Tally& tally, std::uint64_t samples, std::uint64_t seed, detail::AverageState* average,
                   std::vector<std::string>& warnings) const;
  void find_means(BatchSums& sums, std::uint64_t samples_done, std::vector<std::string>& warnings);
  std::vector<double> mean_of_tally(int number) const;
  Error first_non_finite(const Partition& partition, std::uint64_t seed) const;
  Error non_finite(std::span<const double> outputs, const kernels::Slice& slice,
                   std::optional<kernels::u64> sample) const;
  void judge_zero_errors(statistics::Summary& summary, std::vector<std::string>& warnings);
  void allow_for_rounding(detail::EstimateState& state) const;

  const ir::Graph& model_;
  double gradient_roundings_;
  bool is_weighted_;
  const Build& build_;
  Hoisted& hoisted_;
  std::shared_ptr<detail::ResultLayout> layout_;
  std::vector<std::string> about_parameters_, standing_warnings_;
  std::vector<double> weights_;
  std::vector<int> tally_columns_, parameter_of_output_;
  std::vector<std::pair<std::size_t, int>> first_component_of_input_;  // for each parameter
  statistics::BatchMeans means_;
  std::optional<bool> has_root_;
};

/// A pooled step's value, from its mean and the sum of each batch's costs.
Statistic pooled_value(double mean, std::span<const double> costs, const statistics::Batches& batches);

}  // namespace montegrad::engine
