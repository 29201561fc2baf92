// The passes that settle a derivative at the single points where the usual rules give none, or a wrong one.
#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Stops an infinite slope from meeting an exact 0 that no parameter moves, and warns where one does move it.
ir::Graph guard_roots(ir::Graph graph);

/// Makes all kinks that tie agree on a side. It removes the `piece` marks.
ir::Graph break_ties(ir::Graph graph);

}  // namespace montegrad::passes
