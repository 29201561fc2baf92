// Where derivatives flow.
#pragma once

#include "host/ir/analysis.hpp"
#include "host/ir/builder.hpp"
#include "host/ir/operands.hpp"

namespace montegrad::passes {

using ir::Builder;
using ir::Flags;
using ir::Graph;
using ir::Id;
using ir::LoopId;
using ir::Node;
using ir::none;
using ir::Op;
namespace trait = ir::trait;
namespace with = ir::with;

/// Whether a derivative passes between a node and its operand `k`.
bool is_differentiable(const Graph& graph, const Node& node, std::size_t k);

/// The same, but never through a draw.
inline bool is_direct_slope(const Graph& graph, const Node& node, std::size_t k) {
  return node.op != Op::draw && is_differentiable(graph, node, k);
}

inline bool is_parameter(const Graph& graph, Id id) {
  return graph[id].op == Op::input && graph.symbols->inputs[graph[id].input()].is_param;
}

inline bool is_logarithm(const Node& node) { return node.op == Op::log || node.op == Op::log1p; }

/// The nodes that have a derivative in some parameter.
Flags find_parametric(const Graph& graph);

/// Those of them whose derivative reaches an objective.
Flags find_active(const Graph& graph);

/// While a graph has its draws: the nodes in which a cost, or the density of a draw that is not pathwise, has a slope.
Flags find_differentiated(const Graph& graph);

/// The draws that are scored, and whose density a parameter reaches.
Flags find_scored(const Graph& graph, bool or_enumerated = false);

/// The values that continuous noise moves.
Flags find_continuous(const Graph& graph);

/// Whether the value of a node depends on operand `k`. A result names its loop only to come after it.
inline bool is_data_edge(const Node& node, std::size_t k) { return node.op != Op::result || k == 0; }

/// The carried values that their loop only ever adds to. Their adjoints are the same at every step.
Flags find_running_sums(const Graph& graph, const Flags& live);

}  // namespace montegrad::passes
