#include "host/passes/analysis/zeros.hpp"

#include <algorithm>

namespace montegrad::passes {
namespace {

Zeros of_form(const Graph& g, const Node& n, const std::vector<Zeros>& zeros) {
  Zeros best = Zeros::any, worst = Zeros::never;
  for (std::size_t k = 0; k < n.operands.size(); ++k) {
    const bool is_value = g[n[k]].type == ir::Type::real && is_data_edge(n, k);
    if (!is_value) continue;
    best = std::min(best, zeros[n[k]]);
    worst = std::max(worst, zeros[n[k]]);
  }
  const auto if_signed = [&](Zeros kind) { return worst <= Zeros::at_minima ? kind : Zeros::any; };
  switch (n.op) {
    case Op::constant: return n.value > 0 ? Zeros::never : n.value == 0 ? Zeros::at_minima : Zeros::still;
    case Op::exp:  // these can underflow
    case Op::sigmoid:
    case Op::softplus:
    case Op::abs: return Zeros::at_minima;
    case Op::max: return best <= Zeros::at_minima ? best : Zeros::any;
    case Op::add:
    case Op::scatter_add: return if_signed(n.op == Op::add ? best : worst);
    case Op::row_sum:
    case Op::row_cumsum: return if_signed(worst);
    case Op::dot: return n[0] == n[1] ? Zeros::at_minima : if_signed(worst);
    case Op::mul: return n[0] == n[1] ? std::min(worst, Zeros::at_minima) : worst;
    case Op::div: return std::max(zeros[n[0]], std::min(worst, Zeros::still));
    case Op::neg: return std::max(worst, Zeros::still);
    case Op::select:
    case Op::concat:
    case Op::load:
    case Op::repeat:
    case Op::carried:
    case Op::result: return worst;
    default: return Zeros::any;
  }
}

}  // namespace

std::vector<Zeros> find_zeros(const Graph& graph, const Flags& moved) {
  std::vector<Zeros> zeros(graph.size(), Zeros::never);
  ir::forward_to_fixpoint(graph, [&](Id id) {
    if (graph[id].type != ir::Type::real) return false;
    const Zeros kind = std::min(of_form(graph, graph[id], zeros), moved[id] ? Zeros::any : Zeros::still);
    return kind > zeros[id] && (zeros[id] = kind, true);
  });
  return zeros;
}

Id clamp_under(const Graph& g, Id root) {
  Id id = g[root][0];
  const auto is_factor = [&](int k) { return g[g[id][k]].op == Op::constant && g[g[id][k]].value > 0; };
  while ((g[id].op == Op::mul && (is_factor(0) || is_factor(1))) || (g[id].op == Op::div && is_factor(1)))
    id = g[id][is_factor(1) ? 0 : 1];
  return g[id].op == Op::max && (g.is_constant(g[id][0], 0) || g.is_constant(g[id][1], 0)) ? id : none;
}

Flags find_roots_of_clamps(const Graph& g) {
  const Flags active = find_active(g);
  const auto is_root = [&](const Node& n) {
    return n.op == Op::sqrt ||
           (n.op == Op::pow && g[n[1]].op == Op::constant && g[n[1]].value <= 0.5 && g[n[1]].value > 0);
  };
  const auto can_reach_zero = [](Op op) {
    return op == Op::max || op == Op::select || op == Op::abs || op == Op::carried;
  };
  Flags roots = ir::find_downstream(
      g, [&](Id id) { return active[id] && can_reach_zero(g[id].op); },
      [&](const Node& node, std::size_t /*k*/) { return node.op == Op::mul || node.op == Op::div || is_root(node); });
  for (Id id = 0; id < g.size(); ++id)
    roots[id] = roots[id] && active[id] && is_root(g[id]) && !g[id].is_same_in_all_samples();
  return roots;
}

Flags find_hidden_logs(const Graph& g, const Flags& parametric) {
  const auto passes = [&](const Node& node, std::size_t k) { return is_direct_slope(g, node, k); };
  const Flags differentiated = find_differentiated(g);
  Flags hidden = ir::find_upstream(g, [&](Id id) { return differentiated[id] && absorbs_infinity(g[id]); }, passes);
  for (Id id = 0; id < g.size(); ++id) hidden[id] = hidden[id] && parametric[id] && is_logarithm(g[id]);
  return hidden;
}

}  // namespace montegrad::passes
