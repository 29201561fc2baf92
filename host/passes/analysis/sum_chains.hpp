// Finds the sums in a sample that have too many terms for plain addition.
#pragma once

#include <map>
#include <vector>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Whether operand `k` goes into the node whole, as a running total goes into `total + term`.
bool passes_total(const Node& node, std::size_t k);

/// A chain is the nodes that one running total passes through: round its loops, or down an unrolled sum.
struct SumChains {
  SumChains(const Graph& graph, const Flags& live, const std::vector<ir::Stage>& stage);

  std::vector<int> chain;  // of each node, or `none`
  /// By chain. Whether it does more than take in terms: they are made from the total, or it is clamped or mixed.
  Flags is_recurrence;
  /// For the carried values of the other chains, the steps between one settling and the next, if their loop has as
  /// many.
  std::map<Id, int> period;
};

}  // namespace montegrad::passes
