// A draw with `path_derivative` gives a log density that is frozen in q's arguments, which drops the term
//
//   (d cost / d log q) * (d log q / d theta).
//
// At the best variational fit that leaves no variance. The term's mean is zero only if its first factor does not depend
// on the draw and theta does not move the support, and this refuses the model unless both hold.
#include <fmt/core.h>

#include <span>

#include "host/passes/analysis/activity.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

[[noreturn]] void refuse(const ir::DrawInfo& draw, std::string_view cause) {
  throw Error(
      fmt::format("{}: {}: path_derivative is set, but {}, so the gradient would be biased. Turn it off for "
                  "this draw.",
                  draw.place.text(), draw.distribution, cause));
}

/// Whether `node` is linear in what came from the draw, with coefficients that the draw does not affect.
bool is_linear(const Node& node, const Flags& after_draw) {
  switch (node.op) {
    case Op::mul:
    case Op::dot:
    case Op::matvec: return !after_draw[node[0]] || !after_draw[node[1]];
    case Op::div:
    case Op::load:
    case Op::scatter_add: return !after_draw[node[1]];
    case Op::select: return !after_draw[node[0]];
    case Op::add:
    case Op::sub:
    case Op::neg:
    case Op::concat:
    case Op::repeat:
    case Op::row_sum:
    case Op::carried:
    case Op::result:
    case Op::checked:
    case Op::frozen_density:
    case Op::regrouped:
    case Op::cost: return true;
    default: return false;
  }
}

struct Frozen {
  Id draw, density;
};

/// What is linear in the draws together is linear in each, so most models take one pass.
void require_linear(const Graph& graph, const Flags& live, std::span<const Frozen> frozen) {
  Flags is_density(graph.size()), is_either(graph.size());
  for (const auto& [draw, density] : frozen) is_density[density] = is_either[density] = is_either[draw] = 1;
  const Flags after_draw = ir::find_downstream(graph, [&](Id x) { return is_either[x]; }, is_data_edge);
  const Flags after_density = ir::find_downstream(graph, [&](Id x) { return is_density[x]; }, is_data_edge);
  for (Id user = 0; user < graph.size(); ++user) {
    if (!after_density[user] || !live[user] || is_linear(graph[user], after_draw)) continue;
    if (frozen.size() == 1) {
      refuse(graph.symbols->draws[graph[frozen[0].density].draw()],
             fmt::format("the objective is not linear in its log_prob (see the {} at or after {})",
                         ir::info(graph[user].op).name, graph[user].place.text()));
    }
    require_linear(graph, live, frozen.first(frozen.size() / 2));
    return require_linear(graph, live, frozen.subspan(frozen.size() / 2));
  }
}

}  // namespace

bool are_costs_linear_in(const Graph& graph, Id node) {
  const auto follows = [](const Node& n, std::size_t k) {
    return is_data_edge(n, k) && (n.op != Op::regrouped || k == 0);
  };
  const Flags after = ir::find_downstream(graph, [&](Id id) { return id == node; }, follows);
  const Flags used = ir::find_upstream(graph, [&](Id id) { return graph[id].op == Op::cost; }, follows);
  for (Id user = 0; user < graph.size(); ++user) {
    if (after[user] && used[user] && !is_linear(graph[user], after)) return false;
  }
  return true;
}

void check_path_derivatives(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::frozen_density, &Node::op) == 0) return;
  const Flags parametric = find_parametric(graph);
  std::vector<Id> density_of(graph.symbols->draws.size());
  std::vector<Frozen> frozen;
  for (Id id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::density) density_of[graph[id].draw()] = id;
  }
  for (Id id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::frozen_density) continue;
    const auto density = graph[density_of[graph[id].draw()]].as<ir::Density>();
    if (parametric[density.low] || parametric[density.high])
      refuse(graph.symbols->draws[graph[id].draw()], "a parameter moves its support");
    frozen.push_back({density.draw, id});
  }
  require_linear(graph,
                 ir::find_upstream(graph, [&](Id x) { return graph[x].op == Op::cost; }, ir::every_edge), frozen);
}

}  // namespace montegrad::passes
