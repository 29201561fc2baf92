#pragma once

#include <vector>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Scored draws `first` to `last - 1`, numbered in the order in which they appear. At `depth` 0 it means their
/// latest instances: this step's, or all the steps of a loop that has finished. Otherwise it means their instances
/// in the earlier steps of the enclosing loop at that depth.
struct DrawRun {
  int depth = 0;
  int first = 0;
  int last = 0;

  auto operator<=>(const DrawRun&) const = default;
};

/// Sorted and disjoint. It may hold a few draws too many, which costs variance and never bias.
using DrawSet = std::vector<DrawRun>;

struct Dependence {
  /// `is_scored` flags draw nodes.
  Dependence(const Graph& graph, const Flags& is_scored);

  int count = 0;
  std::vector<int> number;        // of each scored draw node
  std::vector<DrawRun> inside;    // the draws in each loop
  std::vector<DrawSet> on_draws;  // of each node, through comparisons and stop_gradient too
};

}  // namespace montegrad::passes
