// Levels are in turn for other work and for cheap work, and a node takes the first of its kind that has its operands.
#include <algorithm>

#include "host/ir/canonical.hpp"
#include "host/ir/cheap.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

bool can_be_fused(const ir::Graph& g, const ir::Node& node) {
  using ir::Op;
  if (!ir::is_cheap(node.op) || node.is_same_in_all_samples()) return false;
  if (node.op != Op::load && node.op != Op::scatter_add)
    return std::max(node.length, g[node[0]].length) <= ir::longest_cheap;
  return g[node[1]].op == Op::constant && node.length <= ir::longest_cheap;
}

}  // namespace

ir::Graph gather_cheap_work(ir::Graph graph) {
  // Moving work earlier keeps more values at once, so it goes no further than this many elements back.
  constexpr int window = 192;
  std::vector<int> level(graph.size()), place(graph.size());
  for (ir::LoopId region = 0; region < std::ssize(graph.loops); ++region) {
    int floor = 0, highest = 0, of_effects = 0, elements = 0;
    for (int next_place = 0; const ir::Id id : graph.loops[region].body) {
      const ir::Node& node = graph[id];
      place[id] = next_place++;
      if (!node.is_fixed()) elements += node.length;
      if (node.op == ir::Op::loop || elements > window) floor = highest, elements = 0;
      int own = std::max(floor, ir::is_effect(node.op) ? of_effects : 0);
      for (const ir::Id x : node.operands) own = std::max(own, graph[x].region == region ? level[x] : 0);
      own += own % 2 != (can_be_fused(graph, node) ? 1 : 0) ? 1 : 0;
      highest = std::max(highest, level[id] = own);
      if (ir::is_effect(node.op)) of_effects = own;
      if (node.op == ir::Op::loop) floor = own;
    }
    std::ranges::sort(graph.loops[region].body, {}, [&](ir::Id id) { return std::pair(level[id], place[id]); });
  }
  return ir::renumbered(std::move(graph));
}

}  // namespace montegrad::passes
