#include "host/ir/shapes.hpp"

#include <algorithm>
#include <cmath>

#include "host/ir/operands.hpp"

namespace montegrad::ir {
namespace {

bool is_scalar(const Node& node, Type type) { return node.length == 1 && node.type == type; }

bool is_in_bounds(const Graph& g, Attribute attribute) {
  const Symbols& s = *g.symbols;
  const auto is_entry_of = [&](const auto& table) {
    return attribute.number >= 0 && attribute.number < std::ssize(table);
  };
  switch (attribute.kind) {
    using Kind = Attribute::Kind;
    case Kind::table: return is_entry_of(s.tables);
    case Kind::input: return is_entry_of(s.inputs);
    case Kind::site: return is_entry_of(s.sites);
    case Kind::check: return is_entry_of(s.checks);
    case Kind::draw: return is_entry_of(s.draws);
    case Kind::tally: return is_entry_of(s.tallies);
    case Kind::slot: return is_entry_of(s.slots);
    case Kind::loop: return is_entry_of(g.loops);
    case Kind::objective: return attribute.number >= 0 && attribute.number < s.objectives();
    case Kind::stride:
    case Kind::width: return attribute.number >= 1;
    default: return attribute.number >= 0;
  }
}

/// Whether `length` elements from index * stride on can lie in an array of `size`. Only a constant index is known.
bool fits(const Node& index, double stride, int length, int size) {
  const double first = index.op == Op::constant ? index.value * stride : 0;
  return is_scalar(index, Type::integer) && first >= 0 && first + length <= size;
}

bool operands_agree(const Graph& g, const Node& n) {
  const auto all_operands = [&](auto holds) {
    return std::ranges::all_of(n.operands, [&](Id x) { return holds(g[x]); });
  };
  const auto broadcasts = [&](const Node& x) { return x.length == 1 || x.length == n.length; };
  const auto is_real = [](const Node& x) { return x.type == Type::real; };
  switch (n.op) {
    case Op::select: return all_operands(broadcasts) && g[n[0]].type == Type::boolean && g[n[2]].type == n.type;
    case Op::concat: return all_operands([&](const Node& part) { return part.type == n.type; });
    case Op::scatter_add: return fits(g[n[1]], n.stride(), g[n[2]].length, n.length) && g[n[2]].type == n.type;
    case Op::row_sum:
    case Op::row_max:
    case Op::row_tail_sum:
    case Op::transpose:
    case Op::row_cumsum: return all_operands(is_real) && g[n[0]].length % n.width() == 0;
    case Op::search: {
      const auto [array, row, stride, x] = n.as<Search>();
      return g[stride].op == Op::constant && fits(g[row], g[stride].value, n.width(), g[array].length) &&
             is_scalar(g[x], Type::real);
    }
    case Op::dot: return all_operands(is_real) && g[n[0]].length == g[n[1]].length;
    case Op::matvec: return all_operands(is_real) && g[n[0]].length % g[n[1]].length == 0;
    case Op::outer: return all_operands(is_real);
    case Op::cholesky:
    case Op::solve: {
      const int side = side_of(g[n[0]]);
      return all_operands(is_real) && side * side == g[n[0]].length && n.length % side == 0;
    }
    case Op::carried: return g[n[1]].length == n.length && g[n[1]].type == n.type;
    case Op::result: return g[n[0]].op == Op::carried && g[n[1]].op == Op::loop && g[n[1]].loop() == g[n[0]].region;
    case Op::recall: {
      const auto [value, loop, step] = n.as<Recall>();
      return g[loop].op == Op::loop && g[loop].loop() == g[value].region && is_scalar(g[step], Type::integer);
    }
    case Op::checked: return g[n.as<Checked>().condition].type == Type::boolean;
    case Op::fail: return all_operands(broadcasts) && g[n[0]].type == Type::boolean && g[n[1]].type == Type::integer;
    case Op::group_sum:
    case Op::cost:
    case Op::credit:
    case Op::tally: return all_operands([](const Node& x) { return is_scalar(x, Type::real); });
    default: break;
  }
  if (is_accumulation(n.op)) {
    return fits(g[n[0]], 1, n.length, g.symbols->slots[n.slot()].length) &&
           (n.op == Op::accumulate_outer || all_operands(broadcasts));
  }
  return !is_elementwise(n.op) ||
         all_operands([&](const Node& x) { return broadcasts(x) && x.type == info(n.op).operand; });
}

}  // namespace

int side_of(const Node& square) { return static_cast<int>(std::lround(std::sqrt(square.length))); }

std::int64_t length_of(const Graph& g, Op op, const std::vector<Id>& x, Attribute attribute) {
  std::int64_t longest = 1;
  std::int64_t together = 0;
  for (const Id id : x) {
    longest = std::max<std::int64_t>(longest, g[id].length);
    together += g[id].length;
  }
  const std::int64_t first = x.empty() ? 1 : g[x[0]].length;
  switch (op) {
    case Op::concat: return together;
    case Op::repeat: return first * attribute.read(Attribute::Kind::width);
    case Op::row_sum:
    case Op::row_max: return first / attribute.read(Attribute::Kind::width);
    case Op::matvec: return first / g[x[1]].length;
    case Op::solve: return g[x[1]].length;
    case Op::outer: return first * g[x[1]].length;
    case Op::log_weight: return 1;
    case Op::accumulate_outer: return std::int64_t{g[x[1]].length} * g[x[2]].length;
    case Op::dot:
    case Op::search:
    case Op::trips: return 1;
    default: return is_elementwise(op) || is_effect(op) ? longest : first;
  }
}

Type type_of(const Graph& g, Op op, const std::vector<Id>& x) {
  if (op == Op::select) return g[x[1]].type;
  if (is_elementwise(op)) return info(op).result;
  if (op == Op::search || op == Op::trips || op == Op::sample_index || op == Op::index) return Type::integer;
  if (op == Op::counted) return Type::boolean;
  return x.empty() || is_effect(op) || op == Op::loop ? Type::real : g[x[0]].type;
}

bool has_valid_shape(const Graph& g, const Node& n) {
  if (n.length < 1 || n.attribute.kind != info(n.op).attribute || !is_in_bounds(g, n.attribute)) return false;
  const Symbols& symbols = *g.symbols;
  switch (n.op) {
    case Op::constant: return n.length == 1;
    case Op::table: return n.length == std::ssize(*symbols.tables[n.table()]);
    case Op::input: return n.length == symbols.inputs[n.input()].length;
    case Op::total: return n.length == symbols.slots[n.slot()].length;
    case Op::noise: return n.operands.size() == symbols.sites[n.site()].strides.size();
    case Op::sobol:
    case Op::read: return n.type == Type::real;
    case Op::load: return n.type == g[n[0]].type && fits(g[n[1]], n.stride(), n.length, g[n[0]].length);
    default:
      return n.length == length_of(g, n.op, n.operands, n.attribute) && n.type == type_of(g, n.op, n.operands) &&
             operands_agree(g, n);
  }
}

}  // namespace montegrad::ir
