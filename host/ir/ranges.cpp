#include "host/ir/ranges.hpp"

#include <algorithm>
#include <limits>

#include "host/ir/analysis.hpp"

namespace montegrad::ir {
namespace {

constexpr Range any_int{std::numeric_limits<int>::min(), std::numeric_limits<int>::max()};

Range hull(Range a, Range b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Range of_arithmetic(Op op, Range a, Range b) {
  switch (op) {
    case Op::int_add: return {a.low + b.low, a.high + b.high};
    case Op::int_sub: return {a.low - b.high, a.high - b.low};
    case Op::int_mul: {
      const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    case Op::int_div: return a.low >= 0 && b.low > 0 ? Range{a.low / b.high, a.high / b.low} : any_int;
    case Op::int_mod: return b.low > 0 ? Range{a.low >= 0 ? 0 : 1 - b.high, b.high - 1} : any_int;
    case Op::int_min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::int_max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default: return any_int;
  }
}

Range of_node(const Graph& g, const Node& node, const std::vector<Range>& range) {
  switch (node.op) {
    case Op::constant: return {static_cast<std::int64_t>(node.value), static_cast<std::int64_t>(node.value)};
    case Op::index: return {0, g.loops[node.region].count - 1};
    case Op::search: return {0, node.width()};
    case Op::in_range: return {0, range[node[1]].high - 1};
    case Op::select: {
      const std::optional<bool> holds = decided(g[node[0]], range);
      return holds ? range[node[*holds ? 1 : 2]] : hull(range[node[1]], range[node[2]]);
    }
    case Op::carried: return hull(range[node[0]], range[node[1]]);
    case Op::table: {
      const auto [low, high] = std::ranges::minmax(*g.symbols->tables[node.table()]);
      return {static_cast<std::int64_t>(low), static_cast<std::int64_t>(high)};
    }
    case Op::load:
    case Op::checked:
    case Op::piece:
    case Op::draw:
    case Op::result: return range[node[0]];
    default: break;
  }
  if (!is_elementwise(node.op) || info(node.op).operand != Type::integer) return any_int;
  const Range exact = of_arithmetic(node.op, range[node[0]], range[node[1]]);
  return exact.low < any_int.low || exact.high > any_int.high ? any_int : exact;
}

}  // namespace

std::optional<bool> decided(const Node& condition, const std::vector<Range>& range) {
  if (condition.op != Op::int_less) return std::nullopt;
  const Range a = range[condition[0]], b = range[condition[1]];
  if (a.empty() || b.empty() || (a.high >= b.low && a.low < b.high)) return std::nullopt;
  return a.high < b.low;
}

std::vector<Range> find_ranges(const Graph& graph) {
  constexpr int patience = 4;  // a carried range that keeps growing is a counter; give up on it
  std::vector<Range> range(graph.size());
  std::vector<int> growths(graph.size());
  forward_to_fixpoint(graph, [&](Id id) {
    if (graph[id].type != Type::integer) return false;
    const Range wider = hull(range[id], of_node(graph, graph[id], range));
    if (wider == range[id]) return false;
    range[id] = graph[id].op == Op::carried && ++growths[id] > patience ? any_int : wider;
    return true;
  });
  return range;
}

}  // namespace montegrad::ir
