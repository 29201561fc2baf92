#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// The same nodes, in an order that does not depend on which operand a language evaluates first. The order decides how
/// the terms of a derivative are summed, so this gives g++, clang and Python the same bits.
Graph in_canonical_order(Graph graph);

/// The same nodes, numbered as its regions now list them.
Graph renumbered(Graph graph);

}  // namespace montegrad::ir
