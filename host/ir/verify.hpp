#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// Throws std::logic_error if a node has the wrong operands, cannot see them, or has the wrong shape. That is a bug in
/// a pass, and every graph is checked as it is finished.
void verify(const Graph& graph);

}  // namespace montegrad::ir
