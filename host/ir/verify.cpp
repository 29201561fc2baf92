#include "host/ir/verify.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "host/ir/shapes.hpp"

namespace montegrad::ir {
namespace {

bool operands_are_visible(const Graph& g, Id id) {
  const Node& node = g[id];
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const bool is_next = node.op == Op::carried && k == 1;
    if (node[k] < 0 || node[k] >= (is_next ? g.size() : id) || is_effect(g[node[k]].op)) return false;
    const LoopId seen_from = node.op == Op::loop ? node.loop() : node.region;
    if (k >= node.first_outer_operand() && !g.encloses(g[node[k]].region, seen_from)) return false;
  }
  return true;
}

const char* fault_in(const Graph& graph, Id id) {
  const int arity = info(graph[id].op).arity;
  if (arity >= 0 && arity != std::ssize(graph[id].operands)) return "the wrong number of operands";
  if (!operands_are_visible(graph, id)) return "an operand that it cannot see";
  return has_valid_shape(graph, graph[id]) ? nullptr : "the wrong shape or attribute";
}

}  // namespace

void verify(const Graph& graph) {
  for (Id id = 0; id < graph.size(); ++id) {
    if (const char* fault = fault_in(graph, id))
      throw std::logic_error(
          fmt::format("montegrad built a {} node, number {}, with {}", info(graph[id].op).name, id, fault));
  }
}

}  // namespace montegrad::ir
