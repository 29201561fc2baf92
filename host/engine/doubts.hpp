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

/// Of heavy tails, and of the square root that causes them if there is one.
void warn_of_tails(const statistics::Summary& summary, const detail::ResultLayout& layout, std::optional<Place> root,
                   std::vector<std::string>& warnings);

/// Warns of each kink that all batches of Sobol points cross alike, and widens the intervals if they nearly do.
/// `columns` has the first column of each tally.
void allow_for_crossings(const statistics::BatchMeans& means, const std::vector<ir::TallyInfo>& tallies,
                         const std::vector<int>& columns, std::vector<Statistic>& results,
                         std::vector<std::string>& warnings);

}  // namespace montegrad::engine
