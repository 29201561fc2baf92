// Decides what a sample must check. Both arms of a select run, so an index may be bad in one that is not selected. It
// must then read nothing stray, and be an error only if it is used:
//
//   in_range(i, n)  ->  checked(j, j == i),  where j = min(max(i, 0), n - 1).
//
// Bounds on every Int show that most indices need neither. And since NaN > 0 is just false, a comparison that decides a
// jump checks x == x for each side that could be a NaN.
#include <bit>
#include <cmath>

#include "host/ir/ranges.hpp"
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/checks/checks.hpp"

namespace montegrad::passes {
namespace {

/// Arithmetic does too, once its operands overflow: inf - inf, or 0 * inf.
bool can_make_nan(const Graph& g, const Node& node) {
  const auto is_harmless = [&](Id x) {
    return g[x].op == Op::noise || (g[x].op == Op::constant && std::isnormal(g[x].value));
  };
  switch (node.op) {
    case Op::div: return !is_harmless(node[1]);
    case Op::add:
    case Op::sub:
    case Op::mul: return !is_harmless(node[0]) && !is_harmless(node[1]) && (node.op == Op::sub || node[0] != node[1]);
    case Op::sin:
    case Op::cos:
    case Op::dot:
    case Op::matvec:
    case Op::outer:
    case Op::row_sum:
    case Op::row_cumsum: return true;
    default: return has(node.op, trait::partial);
  }
}

/// A comparison turns NaN into false, and a jump on that would hide it for good.
Flags find_deciding_conditions(const Graph& g) {
  Flags decides(g.size());
  const Flags absorbed = ir::find_upstream(
      g, [&](Id id) { return absorbs_infinity(g[id]) || g[id].op == Op::max || g[id].op == Op::row_max; },
      [&](const Node& node, std::size_t k) { return is_direct_slope(g, node, k); });
  for (Id id = 0; id < g.size(); ++id) {
    if (g[id].op != Op::select) continue;
    if (g[id].seam() == ir::Seam::jump || (g[id].seam() == ir::Seam::support && absorbed[id])) decides[g[id][0]] = 1;
  }
  return ir::find_upstream(
      g, [&](Id id) { return decides[id]; },
      [&](const Node& node, std::size_t k) {
        return g[node[k]].type == ir::Type::boolean && node.op != Op::checked && (node.op != Op::with_faults || k == 0);
      });
}

class CheckPlacer : public ir::Rewriter {
 public:
  explicit CheckPlacer(const Graph& graph)
      : Rewriter(graph),
        range_(ir::find_ranges(graph)),
        decides_(find_deciding_conditions(graph)),
        maybe_nan_(ir::find_downstream(
            graph, [&](Id id) { return can_make_nan(graph, graph[id]); },
            [](const Node& node, std::size_t k) {
              return node.type == ir::Type::real && node.op != Op::draw && is_data_edge(node, k);
            })) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    switch (node.op) {
      case Op::in_range: return check_index(node);
      case Op::as_normals: return now[node[0]];
      case Op::checked: {
        const Id condition = node.as<ir::Checked>().condition;
        return in.is_constant(condition, 1) || ir::decided(in[condition], range_) == true ? now[node[0]] : copy(id);
      }
      case Op::select: {
        const std::optional<bool> holds = ir::decided(in[node[0]], range_);
        if (!holds || node.type != ir::Type::integer) return copy(id);
        return out.expand(now[node[*holds ? 1 : 2]], node.length);
      }
      case Op::int_mod: {
        const auto divisor = static_cast<unsigned>(range_[node[1]].low);
        const bool is_mask = in[node[1]].op == Op::constant && range_[node[1]].low > 0 && std::has_single_bit(divisor);
        if (!is_mask || range_[node[0]].low < 0) return copy(id);
        return out.make(Op::int_and, {now[node[0]], out.integer(static_cast<int>(divisor - 1))});
      }
      case Op::int_min:
      case Op::int_max:
        for (const int k : {0, 1}) {
          if (range_[node[k]].high <= range_[node[1 - k]].low) return now[node[node.op == Op::int_min ? k : 1 - k]];
        }
        return copy(id);
      case Op::less:
      case Op::less_equal:
      case Op::equal: return decides_[id] && node.length == 1 ? check_comparison(id) : copy(id);
      default: return copy(id);
    }
  }

  Id check_index(const Node& node) {
    const auto last = static_cast<int>(in[node[1]].value) - 1;
    const Id index = now[node[0]];
    if (range_[node[0]].low >= 0 && range_[node[0]].high <= last) return index;
    const Id clamped = out.make(Op::int_min, {out.make(Op::int_max, {index, out.integer(0)}), out.integer(last)});
    return out.make(Op::checked, {clamped, out.make(Op::int_equal, {clamped, index}), index}, node.attribute);
  }

  Id check_comparison(Id id) {
    Id result = copy(id);
    for (const Id x : in[id].operands) {
      if (!maybe_nan_[x]) continue;
      const int check = ir::append(out.edit_symbols().checks,
                                   {in[id].place, "one side of a comparison", "a number",
                                    "Look for a log, sqrt or pow of a negative value, 0 / 0, or an overflow."});
      result = out.make(Op::checked, {result, out.make(Op::equal, {now[x], now[x]}), now[x]}, with::check(check));
    }
    return result;
  }

  std::vector<ir::Range> range_;
  Flags decides_, maybe_nan_;
};

}  // namespace

Graph place_checks(const Graph& graph) { return CheckPlacer(graph).run(); }

}  // namespace montegrad::passes
