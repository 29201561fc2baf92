// Noise, draws, effects and loops are anchors, and keep their order. Any other node comes after the last anchor that it
// depends on. Among those, it comes where a walk through the anchors' operands finishes it.
#include "host/ir/canonical.hpp"

#include <algorithm>

namespace montegrad::ir {
namespace {

bool is_anchor(Op op) { return has(op, trait::per_sample | trait::effect | trait::stays); }

std::size_t earlier_operands(const Node& node) { return node.op == Op::carried ? 1 : node.operands.size(); }

std::vector<int> ranks_in_a_walk(const Graph& g) {
  std::vector<int> rank(g.size(), none);
  int finished = 0;
  std::vector<std::pair<Id, std::size_t>> path;
  const auto walk_from = [&](Id start) {
    if (rank[start] == none) path.emplace_back(start, 0);
    while (!path.empty()) {
      auto& [id, next] = path.back();
      if (next == earlier_operands(g[id])) {
        rank[id] = finished++;
        path.pop_back();
      } else if (const Id operand = g[id][next++]; operand != none && rank[operand] == none) {
        path.emplace_back(operand, 0);
      }
    }
  };
  for (Id id = 0; id < g.size(); ++id) {
    if (g[id].op == Op::loop) {
      for (const Id carried : g.loops[g[id].loop()].carried) walk_from(g[carried][1]);
    }
    if (is_anchor(g[id].op)) walk_from(id);
  }
  for (Id id = 0; id < g.size(); ++id) walk_from(id);
  return rank;
}

void list_region(const Graph& g, LoopId region, std::vector<Id>& order) {
  const Loop& loop = g.loops[region];
  if (region != top) order.push_back(loop.index);
  order.insert(order.end(), loop.carried.begin(), loop.carried.end());
  for (const Id id : loop.body) {
    if (g[id].op == Op::loop) list_region(g, g[id].loop(), order);
    order.push_back(id);
  }
}

}  // namespace

Graph in_canonical_order(Graph graph) {
  const std::vector<int> rank = ranks_in_a_walk(graph);
  std::vector<Id> anchor(graph.size(), none);
  for (Id id = 0; id < graph.size(); ++id) {
    if (is_anchor(graph[id].op)) {
      anchor[id] = id;
      continue;
    }
    for (const Id operand : graph[id].operands) anchor[id] = std::max(anchor[id], anchor[operand]);
  }
  for (Loop& loop : graph.loops)
    std::ranges::sort(loop.body, {}, [&](Id id) { return std::pair(anchor[id], rank[id]); });
  return renumbered(std::move(graph));
}

Graph renumbered(Graph graph) {
  std::vector<Id> order, moved(graph.size(), none);
  list_region(graph, top, order);
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const Id id : order) moved[id] = append(nodes, std::move(graph.nodes[id]));
  const auto follow = [&](Id& id) { id = id == none ? none : moved[id]; };
  for (Node& node : nodes) std::ranges::for_each(node.operands, follow);
  for (Loop& loop : graph.loops) {
    for (Id* id : {&loop.index, &loop.node, &loop.running, &loop.trips}) follow(*id);
    for (std::vector<Id>* ids : {&loop.carried, &loop.body}) std::ranges::for_each(*ids, follow);
    for (LongSum& sum : loop.long_sums) follow(sum.high), follow(sum.low);
  }
  graph.nodes = std::move(nodes);
  return graph;
}

}  // namespace montegrad::ir
