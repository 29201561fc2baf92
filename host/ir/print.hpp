#pragma once

#include <string>

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// The live part of a graph, one operation a line: "v3[4] = load v1 v2 stride=4". Nodes are numbered in the order
/// shown, constants stand for themselves, and a loop's body is indented. A seam is shown if it is a jump or a support.
std::string print(const Graph& graph);

}  // namespace montegrad::ir
