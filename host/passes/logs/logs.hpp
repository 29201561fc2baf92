#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Takes each log from the parts of its operand, where the operand itself would underflow or round to 1. It removes the
/// `has_logs` marks.
ir::Graph keep_exact_logs(ir::Graph graph);

}  // namespace montegrad::passes
