#pragma once

#include <boost/align/aligned_allocator.hpp>
#include <span>
#include <vector>

#include "host/statistics/batches.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::statistics {

/// Each batch's mean of every output.
struct BatchMeans {
  /// What nothing writes to is 0.
  void lay_out(const Batches& of, bool by_columns);
  double& at(int batch, int column) { return values[index(batch, column)]; }
  double at(int batch, int column) const { return values[index(batch, column)]; }
  std::vector<double> row(int batch) const;
  /// The batch's share of the samples.
  double weight(int batch) const {
    return static_cast<double>(run.samples_in(batch)) / static_cast<double>(run.samples);
  }
  int batches() const { return run.batches(); }

  Batches run;
  int columns = 0;
  int batch_step = 0, column_step = 0;
  std::vector<double, boost::alignment::aligned_allocator<double, 64>> values;

 private:
  std::size_t index(std::size_t batch, std::size_t column) const { return batch * batch_step + column * column_step; }
};

/// With fewer, no column counts as concentrated.
constexpr int min_batches_to_judge = 32;

struct Summary {
  std::vector<Statistic> statistics;
  /// The columns in which a few batches hold most of the variance, the mark of heavy tails or rare events.
  std::vector<int> concentrated;
  /// Whether some column is, or is mostly noise and cannot be cleared of it.
  bool may_be_concentrated = false;
};

/// Of `count` columns from `first` on.
Summary summarise(const BatchMeans& means, int first, int count);

}  // namespace montegrad::statistics
