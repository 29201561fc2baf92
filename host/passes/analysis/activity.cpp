#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

bool is_differentiable(const Graph& graph, const Node& node, std::size_t k) {
  if (node.type != ir::Type::real || graph[node[k]].type != ir::Type::real) return false;
  switch (node.op) {
    case Op::stop_gradient:
    case Op::read:
    case Op::floor: return false;
    case Op::draw: return graph.symbols->draws[node.draw()].chosen == Estimator::pathwise;
    case Op::attach: return k < 2;
    case Op::checked:
    case Op::with_faults:
    case Op::result:
    case Op::cost:
    case Op::credit: return k == 0;
    default: return !ir::is_effect(node.op);
  }
}

Flags find_parametric(const Graph& graph) {
  return ir::find_downstream(
      graph, [&](Id id) { return is_parameter(graph, id); },
      [&](const Node& node, std::size_t k) { return is_differentiable(graph, node, k); });
}

Flags find_active(const Graph& graph) {
  const Flags parametric = find_parametric(graph);
  return ir::find_upstream(
      graph, [&](Id id) { return parametric[id] && ir::is_effect(graph[id].op); },
      [&](const Node& node, std::size_t k) { return parametric[node[k]] && is_differentiable(graph, node, k); });
}

Flags find_differentiated(const Graph& graph) {
  Flags terms(graph.size());
  for (const Node& node : graph.nodes) {
    if (node.op == Op::cost) terms[node[0]] = 1;
    if (node.op == Op::density && graph.symbols->draws[node.draw()].chosen != Estimator::pathwise)
      terms[node.as<ir::Density>().log_density] = 1;
  }
  return ir::find_upstream(
      graph, [&](Id id) { return terms[id]; },
      [&](const Node& node, std::size_t k) { return is_differentiable(graph, node, k); });
}

Flags find_scored(const Graph& graph, bool or_enumerated) {
  const Flags parametric = find_parametric(graph);
  Flags scored(graph.size());
  for (const Node& node : graph.nodes) {
    if (node.op != Op::density) continue;
    const ir::DrawInfo& draw = graph.symbols->draws[node.draw()];
    const Estimator chosen = draw.chosen;
    const auto density = node.as<ir::Density>();
    if ((chosen == Estimator::score && !draw.has_own_term) || (or_enumerated && chosen == Estimator::enumerate))
      scored[density.draw] = parametric[density.log_density];
  }
  return scored;
}

Flags find_continuous(const Graph& graph) {
  return ir::find_downstream(
      graph, [&](Id id) { return graph[id].op == Op::noise || graph[id].op == Op::sobol; },
      [&](const Node& node, std::size_t k) {
        return node.op == Op::draw ? !graph.symbols->draws[node.draw()].discrete : is_differentiable(graph, node, k);
      });
}

Flags find_running_sums(const Graph& graph, const Flags& live) {
  constexpr Id several = -2;
  std::vector<Id> sole_user(graph.size(), none);
  for (Id id = 0; id < graph.size(); ++id) {
    if (!live[id] || graph[id].op == Op::result) continue;
    for (const Id x : graph[id].operands) sole_user[x] = sole_user[x] == none ? id : several;
  }
  const auto adds_to = [&](Id user, Id x) {
    const Node& n = graph[user];
    const bool from_left = n.op == Op::sub || n.op == Op::scatter_add;
    const bool from_either = n.op == Op::add || n.op == Op::int_add || n.op == Op::int_max;
    return n.region == graph[x].region && n.length == graph[x].length && (from_either || (from_left && n[0] == x));
  };
  Flags is_sum(graph.size());
  for (const ir::Loop& loop : graph.loops) {
    for (const Id carried : loop.carried) {
      Id link = carried;
      while (sole_user[link] >= 0 && adds_to(sole_user[link], link)) link = sole_user[link];
      is_sum[carried] = sole_user[link] == carried;
    }
  }
  return is_sum;
}

}  // namespace montegrad::passes
