#pragma once

#include <set>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// The continuous draws of a trace whose samplers make a discrete choice with odds that a parameter moves, as a
/// mixture's or a rejection sampler's does. A branch on the value's only noise, as in a piecewise
/// quantile, is taken to be continuous.
std::set<int> find_jumps_in_samplers(const Graph& trace);

}  // namespace montegrad::passes
