// The passes that replace independent noise with noise that varies less.
#pragma once

#include <string>
#include <vector>

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Replaces independent noise with mirrored pairs.
ir::Graph pair_antithetically(const ir::Graph& graph);

/// Counts the samples on one side of each kink and jump, for the warning that Sobol points need there.
ir::Graph count_crossings(const ir::Graph& graph);

/// Replaces noise with Sobol points, and notes each site that stays with Philox. With `two_scrambles`, odd and even
/// samples are independent of each other, so that each can be the other's baseline.
ir::Graph use_sobol_points(const ir::Graph& graph, bool two_scrambles, std::vector<std::string>& notes);

}  // namespace montegrad::passes
