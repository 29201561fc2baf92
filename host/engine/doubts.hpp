// The warnings that a run's standard errors may be too small.
#pragma once

#include <optional>

#include "host/ir/symbols.hpp"
#include "host/statistics/batch_means.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad::engine {

/// With fewer of both, the batches of a fair coin often agree by chance.
constexpr int min_batches_to_agree = 8;
constexpr int min_samples_to_agree = 128;

/// Of heavy tails, and of the square root that causes them if there is one. `describe` names a column.
void warn_of_tails(const statistics::Summary& summary, const std::function<std::string(int)>& describe,
                   std::optional<Place> root, bool is_weighted, std::vector<std::string>& warnings);

std::string warning_of_no_error(const std::string& what);
std::string warning_of_stop(std::uint64_t done, std::uint64_t samples);

constexpr double unit_roundoff(Precision precision) { return precision == Precision::float32 ? 0x1p-24 : 0x1p-53; }
/// What rounding one parameter's elements does to the value, in units of roundoff, squared and summed.
double squared_effect_of_rounding(std::span<const double> elements, std::span<const Statistic> slopes,
                                  Precision precision);

/// Warns of each kink that all batches of Sobol points cross alike, and says whether they nearly do. `columns` has the
/// first column of each tally.
bool warn_of_crossings(const statistics::BatchMeans& means, const std::vector<ir::TallyInfo>& tallies,
                       const std::vector<int>& columns, std::vector<std::string>& warnings);
/// Widens the intervals, for when they nearly do.
void allow_for_crossings(std::vector<Statistic>& results);

}  // namespace montegrad::engine
