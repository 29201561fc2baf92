#include "host/ir/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace montegrad::ir {
namespace {

std::vector<Id> find_last_uses(const Graph& g, const Flags& live) {
  std::vector<Id> last(g.size(), none);
  for (Id id = 0; id < g.size(); ++id) {
    const Node& node = g[id];
    if (!live[id] || node.op == Op::loop) continue;
    for (std::size_t k = node.first_outer_operand(); k < node.operands.size(); ++k) {
      Id reader = node.op == Op::carried ? g.loops[node.region].node : id;
      for (LoopId loop = node.region; loop != g[node[k]].region; loop = g.loops[loop].parent) {
        reader = g.loops[loop].node;
      }
      last[node[k]] = std::max(last[node[k]], reader);
    }
  }
  return last;
}

std::vector<Id> find_twins(const Graph& g, const Flags& live) {
  std::vector<Id> twin(g.size(), none);
  std::map<std::pair<Id, bool>, Id> waiting;
  for (Id id = 0; id < g.size(); ++id) {
    const bool circular = g[id].op == Op::sin || g[id].op == Op::cos;
    if (!live[id] || !(circular || g[id].op == Op::softplus || g[id].op == Op::sigmoid)) continue;
    const auto [first, is_first] = waiting.try_emplace({g[id][0], circular}, id);
    if (is_first) continue;
    twin[id] = first->second;
    twin[first->second] = id;
  }
  return twin;
}

}  // namespace

Schedule::Schedule(Graph finished)
    : graph(std::move(finished)),
      live(find_live(graph)),
      stage(find_stages(graph, live)),
      per_lane(graph.size()),
      recorded(graph.size()),
      last_use(find_last_uses(graph, live)),
      twin(find_twins(graph, live)) {
  for (Loop& loop : graph.loops) {
    std::erase_if(loop.body, [&](Id id) { return !live[id]; });
    std::erase_if(loop.carried, [&](Id id) { return !live[id]; });
    std::erase_if(loop.long_sums, [&](const LongSum& sum) { return !live[sum.high] || !live[sum.low]; });
  }
  for (const Id id : graph.loops[top].body) top_level.at(static_cast<std::size_t>(stage[id])).push_back(id);

  std::vector<Flags> is_uniform(uniforms.size(), Flags(graph.size()));
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!live[id]) continue;
    if (node.op == Op::recall) recorded[node[0]] = 1;
    if (stage[id] == Stage::run) continue;
    const auto reader = static_cast<std::size_t>(stage[id]);
    const bool from_operands = is_elementwise(node.op) || node.op == Op::load;
    per_lane[id] = from_operands ? std::ranges::any_of(node.operands, [&](Id x) { return per_lane[x]; })
                                 : node.op != Op::index && node.op != Op::trips && node.op != Op::loop;
    for (const Id operand : node.operands) {
      if (stage[operand] == Stage::run && raise(is_uniform[reader], operand)) uniforms.at(reader).push_back(operand);
    }
  }
}

void require_sample_memory(std::int64_t bytes, std::int64_t limit, const char* device) {
  if (bytes <= limit) return;
  throw TooLargeForLanes(
      fmt::format("The model needs {} KiB of arrays and tape for each sample; the limit on the {} is {} KiB. "
                  "Give fold fewer steps or a smaller state, or use sum, which needs no tape.",
                  bytes >> 10, device, limit >> 10));
}

}  // namespace montegrad::ir
