#pragma once

#include "host/ir/schedule.hpp"

namespace montegrad::ir {

/// A rough count of the machine instructions of one sample. It decides how work is cut up and where it runs, so it
/// depends on the model alone.
struct Work {
  double least = 0;  // if every loop that can end early takes one step
  double most = 0;
};

Work work_of(const Schedule& schedule);

/// The same for one run of a node that is not a loop.
double work_of(const Graph& graph, Id id);

/// How often one sample may run the nodes of a region.
double repeats_of(const Graph& graph, LoopId region);

}  // namespace montegrad::ir
