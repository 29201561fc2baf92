// Decides, for each jump of a model, between a boundary term and the score function.
#pragma once

#include "host/passes/pipeline.hpp"

namespace montegrad::passes {

/// Fills in the graph, draws and notes of `model`. `estimator` is for the continuous draws that ask for none.
void settle_jumps(const Graph& trace, Estimator estimator, Jumps jumps, PreparedGraph& model, const Watcher& watch);

}  // namespace montegrad::passes
