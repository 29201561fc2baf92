#include "host/passes/analysis/dependence.hpp"

#include <algorithm>

namespace montegrad::passes {
namespace {

DrawSet normalised(DrawSet runs) {
  constexpr std::size_t max_runs = 64;  // beyond this, gaps are filled so that memory stays linear
  std::ranges::sort(runs);
  for (int gap = 0;; gap = 2 * gap + 1) {
    DrawSet merged;
    for (const DrawRun& run : runs) {
      if (!merged.empty() && merged.back().depth == run.depth && run.first <= merged.back().last + gap) {
        merged.back().last = std::max(merged.back().last, run.last);
      } else if (run.first < run.last) {
        merged.push_back(run);
      }
    }
    if (merged.size() <= max_runs) return merged;
  }
}

/// Appends `set` as it is seen across the end of one loop's step. To the next step, that loop's draws are "earlier
/// steps at this depth"; after the loop they are depth 0 again, and stand for all its steps. A run is cut in three
/// where it overlaps the loop's draws. One that already means the earlier steps of a loop further out is not changed by
/// this one.
void relabel(const DrawSet& set, const DrawRun& loop, int depth, DrawSet& to) {
  for (const DrawRun& run : set) {
    if (run.depth != 0 && run.depth < loop.depth) {
      to.push_back(run);
      continue;
    }
    const int first = std::clamp(loop.first, run.first, run.last);
    const int last = std::clamp(loop.last, run.first, run.last);
    for (const DrawRun& part :
         {DrawRun{run.depth, run.first, first}, {depth, first, last}, {run.depth, last, run.last}}) {
      if (part.first < part.last) to.push_back(part);
    }
  }
}

}  // namespace

Dependence::Dependence(const Graph& graph, const Flags& is_scored)
    : number(graph.size(), none), inside(graph.loops.size()), on_draws(graph.size()) {
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::index) inside[node.region] = {graph.loops[node.region].depth, count, count};
    if (node.op == Op::loop) inside[node.loop()].last = count;
    if (is_scored[id]) number[id] = count++;
  }
  if (count == 0) return;

  ir::forward_to_fixpoint(graph, [&](Id id) {
    const Node& node = graph[id];
    DrawSet set = on_draws[id];
    const auto include = [&](Id x) { set.insert(set.end(), on_draws[x].begin(), on_draws[x].end()); };
    if (node.op == Op::carried) {
      include(node[0]);
      relabel(on_draws[node[1]], inside[node.region], inside[node.region].depth, set);
    } else if (node.op == Op::result) {
      relabel(on_draws[node[0]], inside[graph[node[0]].region], 0, set);
    } else {
      std::ranges::for_each(node.operands, include);
    }
    if (is_scored[id]) set.push_back({0, number[id], number[id] + 1});
    set = normalised(std::move(set));
    return std::exchange(on_draws[id], set) != set;
  });
}

}  // namespace montegrad::passes
