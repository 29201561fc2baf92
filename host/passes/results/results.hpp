// The passes that make a trace's results into plain costs, before any other sees it.
#pragma once

#include <map>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// The values that noise reaches, and the effects that read them.
Flags find_noisy(const Graph& graph);

struct Selection {
  /// The effects to keep.
  Flags effects;
  /// If set, this input multiplies each element of a record, from the place that `first_weight` gives its series.
  int weights = none;
  std::map<int, int> first_weight;
  bool keeps_controls = false, keeps_critics = false;
  Flags is_param;  // by input
  Precision precision = Precision::float32;
};

/// Makes the records that are kept into costs.
Graph select_results(const Graph& trace, const Selection& selection);

/// Multiplies each cost by the importance weights of the draws before it, and removes the `log_weight` effects.
Graph weigh_costs(Graph trace);

/// Where each normal's shift is in one array: an element for each value that a sample draws.
struct Shifts {
  struct Site {
    Id node = none;
    int first = 0, count = 0;
  };
  explicit Shifts(const Graph& trace);

  std::vector<Site> sites;
  int size = 0;
};

/// Adds the input `shifts` to the normal noise of most samples, and weighs each cost and record to make up for it. If
/// the input `probe` is set, one cost is left: the weighted size of them all, whose gradient in `probe` is that size
/// times the noise.
Graph shift_normals(const Graph& trace, int shifts, int probe = none);

}  // namespace montegrad::passes
