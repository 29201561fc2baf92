#include "host/passes/analysis/samplers.hpp"

#include <algorithm>

namespace montegrad::passes {
namespace {

bool is_choice(const Node& node) {
  return node.attribute.kind == ir::Attribute::Kind::seam && node.seam() == ir::Seam::in_sampler;
}

}  // namespace

std::set<int> find_jumps_in_samplers(const Graph& g) {
  std::set<int> found;
  if (std::ranges::none_of(g.nodes, is_choice)) return found;
  const auto is_continuous = [&](const Node& n) { return n.op == Op::draw && !g.symbols->draws[n.draw()].discrete; };
  const auto is_opaque = [&](const Node& n, std::size_t k) {
    return n.op == Op::draw || n.op == Op::stop_gradient || (n.op == Op::checked && k > 0) ||
           (n.op == Op::attach && k == 2) || !is_data_edge(n, k);
  };
  const auto depends = [&](const Node& n, std::size_t k) { return !is_opaque(n, k); };
  const Flags parametric = ir::find_downstream(
      g, [&](Id id) { return is_parameter(g, id); },
      [&](const Node& n, std::size_t k) { return is_continuous(n) || depends(n, k); });
  Flags is_drawn(g.size());
  for (const Node& node : g.nodes) {
    if (is_continuous(node)) is_drawn[node[0]] = 1;
  }
  const Flags in_draw = ir::find_upstream(g, [&](Id id) { return is_drawn[id]; }, depends);
  const Flags in_value = ir::find_upstream(
      g, [&](Id id) { return is_drawn[id]; },
      [&](const Node& n, std::size_t k) { return depends(n, k) && is_differentiable(g, n, k); });

  // The one scalar of noise that each value is made from.
  constexpr Id several = -2;
  std::vector<Id> source(g.size(), none);
  ir::forward_to_fixpoint(g, [&](Id id) {
    const Node& n = g[id];
    Id found = source[id];
    for (std::size_t k = 0; k < n.operands.size(); ++k) {
      if (const Id from = depends(n, k) ? source[n[k]] : none; from != none)
        found = found == none || found == from ? from : several;
    }
    if (n.op == Op::noise || (n.op == Op::load && g[n[0]].op == Op::noise)) found = n.length == 1 ? id : several;
    return std::exchange(source[id], found) != found;
  });

  // A branch of an inverse CDF is continuous. It reads one noise, which also gives the value.
  Flags jumps(g.size());
  for (Id id = 0; id < g.size(); ++id) {
    if (!in_draw[id] || !is_choice(g[id]) || !parametric[g[id][0]]) continue;
    const bool is_branch = source[id] == none || (source[id] != several && in_value[source[id]]);
    if (!is_branch || g.loops[g[id].region].running == g[id][0]) jumps[g[id][0]] = 1;
  }
  jumps = ir::find_upstream(g, [&](Id id) { return jumps[id]; }, depends);
  for (Id id = 0; id < g.size(); ++id) {
    if (g[id].op != Op::noise || !jumps[id]) continue;
    if (const int draw = g.symbols->sites[g[id].site()].draw; draw != none) found.insert(draw);
  }
  return found;
}

}  // namespace montegrad::passes
