#include "host/passes/jumps/signs.hpp"

namespace montegrad::passes::jumps {
namespace {

/// Whether `id` is x, or its least element.
bool bounds_from_below(const Graph& g, Id id, Id x) {
  if (id == x) return true;
  for (const Op op : {Op::neg, Op::row_max, Op::neg}) {
    if (g[id].op != op) return false;
    id = g[id][0];
  }
  return id == x;
}

Sign implied_by(const Graph& g, Id condition, Id x) {
  const Node& c = g[condition];
  switch (c.op) {
    case Op::both: return implied_by(g, c[0], x) & implied_by(g, c[1], x);
    case Op::either: return implied_by(g, c[0], x) | implied_by(g, c[1], x);
    case Op::less:
    case Op::less_equal:
      if (!g.is_constant(c[0], 0) || !bounds_from_below(g, c[1], x)) break;
      return {false, c.op == Op::less_equal, true};
    case Op::equal: return c[0] == x && g.is_constant(c[1], 0) ? Sign::of(0) : Sign::any();
    default: break;
  }
  return Sign::any();
}

}  // namespace

Sign sign_of(const Graph& g, Id id, const std::vector<Sign>& known) {
  const Node& n = g[id];
  const auto of = [&](int k) { return known[n[k]]; };
  Sign all;
  switch (n.op) {
    case Op::constant: return Sign::of(n.value);
    case Op::table:
      for (const double x : *g.symbols->tables[n.table()]) all = all | Sign::of(x);
      return all;
    case Op::concat:
      for (const Id x : n.operands) all = all | known[x];
      return all;
    case Op::noise: return {g.symbols->sites[n.site()].normal, false, true};
    case Op::index: return Sign::any().size();
    case Op::exp:
    case Op::sigmoid:
    case Op::softplus:
    case Op::erfc: return Sign::of(1);
    case Op::abs:
    case Op::sqrt: return of(0).size();
    case Op::pow: return of(0).negative ? Sign::any() : of(0) | Sign::of(1);
    case Op::neg: return -of(0);
    case Op::int_add:
    case Op::add: return of(0) + of(1);
    case Op::sub: return of(0) + -of(1);
    case Op::mul: return n[0] == n[1] ? of(0).size() : of(0) * of(1);
    case Op::div: return of(0) * (of(1) & Sign{true, false, true});
    case Op::max:
      return (of(0) | of(1)) &
             Sign{of(0).negative && of(1).negative, !of(0).is_positive() && !of(1).is_positive(), true};
    case Op::min:
    case Op::carried: return of(0) | of(1);
    case Op::select: return of(1) | of(2);
    case Op::row_sum:
    case Op::row_cumsum: return of(0) + of(0);
    case Op::checked: return of(0) & implied_by(g, n.as<ir::Checked>().condition, n[0]);
    case Op::to_real:
    case Op::load:
    case Op::repeat:
    case Op::row_max:
    case Op::result: return of(0);
    default: return ir::is_mark(n.op) ? of(0) : Sign::any();
  }
}

}  // namespace montegrad::passes::jumps
