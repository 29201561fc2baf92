#include "host/ir/simplify.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "host/ir/operands.hpp"

namespace montegrad::ir {
namespace {

// A function of a table's row is looked up in that function of the whole table, while the table is small.
// One that depends on a parameter is recomputed on every run and pulled back through for every batch.
constexpr int max_lifted_data = 1 << 16;
constexpr int max_lifted_parametric = 1 << 12;

Id apply_identity(Builder& b, const Node& n) {
  const auto is = [&](int k, double value) { return b.graph().is_constant(n[k], value); };
  const auto negated = [&](int k) { return b[n[k]].op == Op::neg ? b[n[k]][0] : none; };
  switch (n.op) {
    case Op::add:
      if (negated(1) != none) return b.sub(n[0], negated(1));
      if (negated(0) != none) return b.sub(n[1], negated(0));
      [[fallthrough]];
    case Op::int_add: return is(0, 0) ? n[1] : is(1, 0) ? n[0] : none;
    case Op::sub:
      if (negated(1) != none) return b.add(n[0], negated(1));
      return is(1, 0) ? n[0] : is(0, 0) ? b.neg(n[1]) : none;
    case Op::mul:
      if (is(0, -1) || is(1, -1)) return b.neg(n[is(0, -1) ? 1 : 0]);
      for (const int k : {0, 1}) {
        if (negated(k) != none && b[n[1 - k]].is_fixed() && !b[n[k]].is_fixed())
          return b.mul(negated(k), b.neg(n[1 - k]));
      }
      [[fallthrough]];
    case Op::int_mul: return is(0, 1) ? n[1] : is(1, 1) ? n[0] : none;
    case Op::guarded_mul:
      if (is(0, 0)) return n[0];
      for (const Id x : n.operands) {
        if (b[x].op == Op::constant && std::isfinite(b[x].value)) return b.mul(n[0], n[1]);
      }
      return none;
    case Op::div: {
      int exponent = 0;
      const bool power_of_two = b[n[1]].op == Op::constant && std::abs(std::frexp(b[n[1]].value, &exponent)) == 0.5;
      return power_of_two ? b.mul(n[0], b.constant(1 / b[n[1]].value)) : none;
    }
    case Op::neg: return negated(0);
    case Op::pow:
      if (is(1, 2)) return b.mul(n[0], n[0]);
      if (is(1, 3)) return b.mul(b.mul(n[0], n[0]), n[0]);
      if (is(1, 0.5)) return b.make(Op::sqrt, {n[0]});
      if (is(1, -1)) return b.div(b.constant(1), n[0]);
      return is(1, 1) ? n[0] : is(1, 0) ? b.constant(1) : none;
    case Op::int_max: return n[0] == n[1] ? n[0] : none;
    case Op::both: return is(0, 1) || is(1, 0) ? n[1] : is(1, 1) || is(0, 0) ? n[0] : none;
    case Op::either: return is(0, 0) || is(1, 1) ? n[1] : is(1, 0) || is(0, 1) ? n[0] : none;
    case Op::invert: return b[n[0]].op == Op::invert ? b[n[0]][0] : none;
    case Op::select:
      if (b[n[0]].op == Op::invert) return b.make(Op::select, {b[n[0]][0], n[2], n[1]}, n.attribute);
      return n[1] == n[2] ? n[1] : none;
    default: return none;
  }
}

Id drop_repeats(Builder& b, const Node& n) {
  std::vector<Id> operands = n.operands;
  for (Id& x : operands) {
    if (b[x].op == Op::repeat && b[b[x][0]].length == 1) x = b[x][0];
  }
  return operands == n.operands ? none : b.make(n.op, operands, n.attribute);
}

bool is_row_of_table(const Builder& b, Id id, int max_data) {
  const Node& n = b[id];
  if (n.op != Op::load || n.is_fixed() || n.stride() != n.length) return false;
  const Node& table = b[n[0]];
  return table.is_fixed() && table.length % n.length == 0 &&
         table.length <= (table.reads_parameter ? max_lifted_parametric : max_data);
}

Id lift(Builder& b, const Node& n, int max_data) {
  Id index = none;
  int rows = 0;
  for (const Id x : n.operands) {
    if (b[x].is_fixed() && b[x].length == 1 && !b[x].reads_parameter) continue;
    if (!is_row_of_table(b, x, max_data)) return none;
    const int own_rows = b[b[x][0]].length / b[x].length;
    if (index != none && (index != b[x][1] || rows != own_rows)) return none;
    index = b[x][1];
    rows = own_rows;
  }
  if (index == none) return none;
  std::vector<Id> tables = n.operands;
  for (Id& x : tables) {
    if (b[x].is_fixed()) continue;
    x = is_elementwise(n.op) ? b.repeat(b[x][0], n.length / b[x].length) : b[x][0];
  }
  return b.load(b.make(n.op, tables, n.attribute), index, n.length, n.length);
}

bool reads_only_data(const Builder& b, Id id, int depth) {
  const Node& n = b[id];
  if (n.is_fixed()) return !n.reads_parameter;
  if (n.op == Op::load) return reads_only_data(b, n[0], 0);
  return depth > 0 && is_elementwise(n.op) &&
         std::ranges::all_of(n.operands, [&](Id x) { return reads_only_data(b, x, depth - 1); });
}

/// The same at any size, with the few operations that it is made of.
Id lift_in_depth(Builder& b, Node n, int depth) {
  for (Id& x : n.operands) {
    if (depth == 0 || b[x].is_fixed() || !is_elementwise(b[x].op)) continue;
    if (const Id lifted = lift_in_depth(b, b[x], depth - 1); lifted != none) x = lifted;
  }
  return lift(b, n, std::numeric_limits<int>::max());
}

/// Tables are computed in double. A difference can cancel all the digits that float32 has, so its precision must not
/// depend on the number of rows.
Id lift_to_table(Builder& b, const Node& n) {
  const auto may_be_negative = [&](Id x) { return b[x].op != Op::constant || b[x].value < 0; };
  const bool may_cancel = n.op == Op::sub || (n.op == Op::add && std::ranges::all_of(n.operands, may_be_negative));
  const auto is_data = [&](Id x) { return reads_only_data(b, x, 3); };
  return may_cancel && std::ranges::all_of(n.operands, is_data) ? lift_in_depth(b, n, 3) : lift(b, n, max_lifted_data);
}

Id simplify_load(Builder& b, const Node& n) {
  const Node array = b[n[0]];
  const bool needs_index = is_mark(b[n[1]].op);  // it has a check that is yet to be made
  if (!needs_index && array.length == n.length) return n[0];
  if (!needs_index && array.op == Op::repeat && b[array[0]].length == 1) return b.expand(array[0], n.length);
  if (array.op == Op::load && !array.is_fixed()) {
    if (n.length > 1 && b.graph().is_constant(n[1], 0)) return b.load(array[0], array[1], array.stride(), n.length);
    return b.load(array[0], b.affine(array[1], array.stride(), b.affine(n[1], n.stride(), b.integer(0))), 1, n.length);
  }
  if (array.op == Op::concat && b[n[1]].op == Op::constant) {
    int offset = static_cast<int>(b[n[1]].value) * n.stride();
    for (const Id part : array.operands) {
      if (offset == 0 && b[part].length == n.length) return part;
      offset -= b[part].length;
    }
  }
  return none;
}

Id simplify_scatter(Builder& b, const Node& n) {
  const int added = b[n[2]].length;
  if (added == n.length) return b.add(n[0], n[2]);
  // Most of an array of zeros would be written twice.
  const bool into_zeros = b[n[0]].op == Op::repeat && b.graph().is_constant(b[n[0]][0], 0);
  if (!into_zeros || b[n[1]].op != Op::constant || 2 * added < n.length) return none;
  const int before = static_cast<int>(b[n[1]].value) * n.stride();
  std::vector<Id> parts{n[2]};
  if (before > 0) parts.insert(parts.begin(), b.zeros(before));
  if (before + added < n.length) parts.push_back(b.zeros(n.length - before - added));
  return b.make(Op::concat, parts);
}

Id simplify_search(Builder& b, const Node& n) {
  const Search search = n.as<Search>();
  const Node array = b[search.array];
  if (array.op != Op::load || array.is_fixed() || !b.graph().is_constant(search.row, 0)) return none;
  return b.make(Op::search, {array[0], array[1], b.integer(array.stride()), search.x}, n.attribute);
}

}  // namespace

Id fold_constants(Builder& b, const Node& node) {
  if (node.op == Op::select && b[node[0]].op == Op::constant) {
    return b.expand(node[b[node[0]].value != 0 ? 1 : 2], node.length);
  }
  if (!is_elementwise(node.op)) return none;
  std::array<Strided, 3> operands;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    if (b[node[k]].op != Op::constant) return none;
    operands.at(k).data = &b[node[k]].value;
  }
  double value = 0;
  evaluate(node.op, 1, operands.data(), &value);
  return b.constant(value, node.type);
}

Id simplify(Builder& b, const Node& node) {
  if (is_elementwise(node.op)) {
    for (const auto rule : {drop_repeats, apply_identity, lift_to_table}) {
      if (const Id id = rule(b, node); id != none) return b.expand(id, node.length);
    }
    return none;
  }
  switch (node.op) {
    case Op::stop_gradient: return lift_to_table(b, node);
    case Op::row_sum:
      if (b[node[0]].op == Op::neg) return b.neg(b.make(Op::row_sum, {b[node[0]][0]}, node.attribute));
      [[fallthrough]];
    case Op::row_max:
    case Op::row_tail_sum:
    case Op::row_cumsum: return node.width() == 1 ? node[0] : lift_to_table(b, node);
    case Op::repeat: return node.width() == 1 ? node[0] : none;
    case Op::concat: return node.operands.size() == 1 ? node[0] : none;
    case Op::dot:
    case Op::outer: return b[node[0]].length == 1 ? b.mul(node[0], node[1]) : none;
    case Op::matvec:
      return b[node[1]].op == Op::neg ? b.neg(b.make(Op::matvec, {node[0], b[node[1]][0]}, node.attribute)) : none;
    case Op::load: return simplify_load(b, node);
    case Op::search: return simplify_search(b, node);
    case Op::scatter_add: return simplify_scatter(b, node);
    default: return none;
  }
}

}  // namespace montegrad::ir
