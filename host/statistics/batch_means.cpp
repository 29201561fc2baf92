#include "host/statistics/batch_means.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "kernels/simd/batches.hpp"

namespace montegrad::statistics {
namespace {

/// Normal batch means put a third of their variance in their largest sixteenth. Small batches of an ordinary score
/// estimator are far from normal, so the bar is higher for them.
bool is_concentrated(const BatchMeans& means, int column, double mean) {
  std::vector<double> squares(means.batches());
  for (int b = 0; b < means.batches(); ++b) squares[b] = std::pow(means.weight(b) * (means.at(b, column) - mean), 2);
  const auto largest_end = squares.begin() + means.batches() / 16;
  std::ranges::nth_element(squares, largest_end, std::greater());
  const double bar = means.batches() < 64 ? 0.92 : means.batches() < 128 ? 0.85 : 0.75;
  return std::reduce(squares.begin(), largest_end) > bar * std::reduce(squares.begin(), squares.end());
}

}  // namespace

void BatchMeans::lay_out(const Batches& of, bool by_columns) {
  constexpr int multiple = kernels::simd::column_multiple;
  run = of;
  // The spare places keep the columns out of each other's cache sets.
  const int room = by_columns ? (batches() + 2 * multiple - 1) / multiple * multiple : batches();
  batch_step = by_columns ? 1 : columns;
  if (by_columns && room != column_step) values.clear();
  column_step = by_columns ? room : 1;
  values.resize(static_cast<std::size_t>(room) * columns);
}

std::vector<double> BatchMeans::row(int batch) const {
  std::vector<double> copy(columns);
  for (int column = 0; column < columns; ++column) copy[column] = at(batch, column);
  return copy;
}

Summary summarise(const BatchMeans& means, int first, int count) {
  const int batches = means.batches();
  const auto weight_of = [&](int batch) {
    // Dividing by 1 - w makes up for each batch's part in the mean, so unequal batches give an unbiased variance too.
    const double w = means.weight(batch);
    return kernels::simd::BatchWeight{w, batches > 1 ? w * w / (1 - w) : std::numeric_limits<double>::quiet_NaN()};
  };
  const kernels::simd::BatchTable table{&means.values[static_cast<std::size_t>(first) * means.column_step],
                                        means.batch_step,
                                        means.column_step,
                                        batches,
                                        weight_of(0),
                                        weight_of(batches - 1)};
  const double weights_squared = (batches - 1) * std::pow(table.usual.in_mean, 2) + std::pow(table.last.in_mean, 2);
  const double degrees_of_freedom = batches > 1 ? std::max(1 / weights_squared - 1, 1.0) : 0;

  std::vector<kernels::simd::Moments> moments(count);
  find_moments(table, moments);
  Summary summary;
  summary.statistics.reserve(count);
  const bool can_judge = batches >= min_batches_to_judge;
  const bool is_sobol = !means.run.samples_are_independent;
  for (int column = first; const auto& [mean, variance, fourth] : moments) {
    summary.statistics.push_back({mean, std::sqrt(variance), degrees_of_freedom});
    // At a kink, the means of Sobol batches take a few values, often unevenly, and their variance is less certain than
    // normal ones' is. This is Satterthwaite's allowance for that.
    if (const double excess = is_sobol ? fourth / (variance * variance) - 1.0 / batches : 0; excess > 0)
      summary.statistics.back().degrees_of_freedom = std::min(degrees_of_freedom, 2 / excess);
    const bool is_suspect =
        can_judge && fourth * batches > 6 * variance * variance && std::sqrt(variance) >= 0x1p-24 * std::abs(mean);
    if (is_suspect && is_concentrated(means, column, mean)) {
      summary.concentrated.push_back(column);
      summary.may_be_concentrated = true;
    }
    if (!summary.may_be_concentrated && (is_suspect || !can_judge))
      summary.may_be_concentrated = 25 * variance > mean * mean;
    ++column;
  }
  return summary;
}

}  // namespace montegrad::statistics
