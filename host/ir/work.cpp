#include "host/ir/work.hpp"

#include <bit>

#include "host/ir/shapes.hpp"

namespace montegrad::ir {

double work_of(const Graph& g, Id id) {
  constexpr double per_draw = 32;
  constexpr double per_function = 16;
  const Node& node = g[id];
  switch (node.op) {
    case Op::noise:
    case Op::sobol: return per_draw * node.length;
    case Op::row_sum:
    case Op::row_max:
    case Op::dot:
    case Op::matvec: return g[node[0]].length;
    case Op::cholesky:
    case Op::solve: return static_cast<double>(node.length) * side_of(g[node[0]]);
    case Op::scatter_add: return g[node[2]].length;
    case Op::search: return 3.0 * std::bit_width(static_cast<unsigned>(node.width()));
    case Op::load: return g[node[0]].is_fixed() ? 1 : node.length;
    case Op::result: return 0;
    default: return (has(node.op, trait::costly) ? per_function : 1) * node.length;
  }
}

double repeats_of(const Graph& graph, LoopId region) {
  return region == top ? 1 : graph.loops[region].count * repeats_of(graph, graph.loops[region].parent);
}

Work work_of(const Schedule& s) {
  Work work{1, 1};
  for (Id id = 0; id < s.graph.size(); ++id) {
    if (!s.live[id] || s.stage[id] != Stage::sample || s[id].op == Op::carried) continue;
    double certain_repeats = 1;
    for (LoopId region = s[id].region; region != top; region = s.graph.loops[region].parent) {
      const Loop& loop = s.graph.loops[region];
      if (loop.running == none && loop.trips == none) certain_repeats *= loop.count;
    }
    work.least += work_of(s.graph, id) * certain_repeats;
    work.most += work_of(s.graph, id) * repeats_of(s.graph, s[id].region);
  }
  return work;
}

}  // namespace montegrad::ir
