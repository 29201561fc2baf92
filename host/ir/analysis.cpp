#include "host/ir/analysis.hpp"

#include <algorithm>

#include "host/ir/operands.hpp"

namespace montegrad::ir {
namespace {

Stage earliest_stage(Op op) {
  return has(op, trait::per_batch) ? Stage::batch : has(op, trait::per_sample) ? Stage::sample : Stage::run;
}

}  // namespace

Flags find_live(const Graph& graph) {
  Flags has_effect(graph.loops.size());
  for (const Node& node : graph.nodes) {
    if (!is_effect(node.op)) continue;
    for (LoopId loop = node.region; loop != top; loop = graph.loops[loop].parent) has_effect[loop] = 1;
  }
  const auto is_root = [&](Id id) {
    return is_effect(graph[id].op) || (graph[id].op == Op::loop && has_effect[graph[id].loop()]);
  };
  return find_upstream(graph, is_root, every_edge);
}

std::vector<Stage> find_stages(const Graph& graph, const Flags& live) {
  std::vector<Stage> stage(graph.size(), Stage::run);
  const auto delay = [&](Id id, Stage to) { return to > stage[id] && (stage[id] = to, true); };
  forward_to_fixpoint(graph, [&](Id id) {
    const Node& node = graph[id];
    if (!live[id]) return false;
    bool changed = delay(id, earliest_stage(node.op));
    for (const Id operand : node.operands) changed = delay(id, stage[operand]) || changed;
    // Samples can read only a tape of their own, even if its loop needs nothing but inputs.
    if (node.op == Op::recall && stage[id] == Stage::sample)
      changed = delay(node.as<Recall>().loop, Stage::sample) || changed;
    if (node.region != top) {
      const Id loop = graph.loops[node.region].node;
      changed = delay(id, stage[loop]) || changed;
      changed = delay(loop, stage[id]) || changed;
    }
    return changed;
  });
  return stage;
}

std::vector<int> count_uses(const Graph& graph, const Flags& live) {
  std::vector<int> uses(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (const Id operand : graph[id].operands) ++uses[operand];
  }
  return uses;
}

std::vector<std::uint64_t> find_inputs_read(const Graph& graph, const Flags& live, const std::vector<Stage>& stage) {
  std::vector<std::uint64_t> read(graph.size());
  forward_to_fixpoint(graph, [&](Id id) {
    const Node& node = graph[id];
    if (!live[id] || stage[id] != Stage::run) return false;
    std::uint64_t inputs = read[id] | (node.op == Op::input ? bit_of_input(node.input()) : 0);
    for (const Id x : node.operands) inputs |= read[x];
    bool changed = std::exchange(read[id], inputs) != inputs;
    if (node.region != top) {
      std::uint64_t& of_loop = read[graph.loops[node.region].node];
      changed |= (inputs & ~of_loop) != 0;
      of_loop |= inputs;
    }
    return changed;
  });
  return read;
}

}  // namespace montegrad::ir
