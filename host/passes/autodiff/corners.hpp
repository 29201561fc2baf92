// The passes that settle a derivative at the single points where the usual rules give none, or a wrong one.
#pragma once

#include <optional>

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Stops an infinite slope from meeting an exact 0 that no parameter moves, and warns where one does move it.
ir::Graph guard_roots(ir::Graph graph);

/// Makes all kinks that tie agree on a side. It removes the `piece` marks.
ir::Graph break_ties(ir::Graph graph);

/// The first part of that, for these extremes and comparisons. It gives nothing if there is nothing to do.
std::optional<ir::Graph> snap_near_ties(const ir::Graph& graph, const ir::Flags& comparing);

}  // namespace montegrad::passes
