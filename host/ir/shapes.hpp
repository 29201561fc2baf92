// The type and length of each operation's result, and what it needs of its operands.
#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// For a leaf or a load these do not follow from the operands, and are not asked for.
std::int64_t length_of(const Graph& graph, Op op, const std::vector<Id>& operands, Attribute attribute);
Type type_of(const Graph& graph, Op op, const std::vector<Id>& operands);

/// The rows of a square matrix.
int side_of(const Node& square);

/// Whether the node's shape, its operands' and its attribute all agree.
bool has_valid_shape(const Graph& graph, const Node& node);

}  // namespace montegrad::ir
