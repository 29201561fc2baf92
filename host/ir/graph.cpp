#include "host/ir/graph.hpp"

#include <fmt/core.h>

#include <bit>
#include <stdexcept>
#include <string_view>

#include "kernels/long_sum.hpp"

namespace montegrad::ir {
namespace {

bool operands_are_visible(const Graph& g, Id id) {
  const Node& node = g[id];
  const bool leaves_loop = node.op == Op::result || node.op == Op::recall;
  for (std::size_t k = leaves_loop ? 1 : 0; k < node.operands.size(); ++k) {
    const bool is_next = node.op == Op::carried && k == 1;
    if (node[k] < 0 || node[k] >= (is_next ? g.size() : id)) return false;
    if (!g.encloses(g[node[k]].region, node.op == Op::loop ? node.attr : node.region)) return false;
  }
  return true;
}

bool operands_fit(const Graph& g, const Node& node) {
  if (node.op == Op::carried) return g[node[1]].length == node.length && g[node[1]].type == node.type;
  if (!is_elementwise(node.op)) return true;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const Node& operand = g[node[k]];
    const Type expected = node.op != Op::select ? info(node.op).operand : k == 0 ? Type::boolean : node.type;
    if (operand.type != expected || (operand.length != 1 && operand.length != node.length)) return false;
  }
  return true;
}

std::string print_node(const Graph& g, Id id) {
  const Node& node = g[id];
  std::string line = is_effect(node.op) ? "" : fmt::format("v{}", id);
  if (!is_effect(node.op)) line += node.length > 1 ? fmt::format("[{}] = ", node.length) : " = ";
  line += info(node.op).name;
  if (node.attr != 0) line += fmt::format("<{}>", node.attr);
  for (const Id operand : node.operands) {
    line += g[operand].op == Op::constant ? fmt::format(" {}", g[operand].value) : fmt::format(" v{}", operand);
  }
  return line + '\n';
}

void print_region(const Graph& g, const std::vector<Id>& nodes, const Flags& live, int depth, std::string& text) {
  const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
  for (const Id id : nodes) {
    if (!live[id] || g[id].op == Op::constant) continue;
    if (g[id].op != Op::loop) {
      text += indent + print_node(g, id);
      continue;
    }
    const Loop& loop = g.loops[g[id].attr];
    text += fmt::format("{}v{} = loop over v{} < {}\n", indent, id, loop.index, loop.count);
    print_region(g, loop.carried, live, depth + 1, text);
    print_region(g, loop.body, live, depth + 1, text);
  }
}

}  // namespace

bool Graph::encloses(LoopId outer, LoopId inner) const {
  while (loops[inner].depth > loops[outer].depth) inner = loops[inner].parent;
  return inner == outer;
}

int settle_period_for(double terms_per_step) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::max(kernels::settle_period / std::max(terms_per_step, 1.0), 1.0))));
}

void verify(const Graph& graph) {
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const int arity = info(node.op).arity;
    const bool counted_right = arity < 0 || arity == std::ssize(node.operands);
    if (!counted_right || node.length < 1 || !operands_are_visible(graph, id) || !operands_fit(graph, node)) {
      throw std::logic_error(fmt::format("montegrad built a malformed {} node, v{}", info(node.op).name, id));
    }
  }
}

std::string print(const Graph& graph, const std::vector<Id>& nodes, const Flags& live) {
  std::string text;
  print_region(graph, nodes, live, 0, text);
  return text;
}

}  // namespace montegrad::ir
