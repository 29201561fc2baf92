// A recurrence takes its steps in turn, but what they add to the totals feeds no later step. So that work moves to a
// second loop, which reads the first one's tape and carries nothing:
//
//   for i: s = f(s); accumulate g(s)   ->   for i: s = f(s), on a tape;   for i: accumulate g(s[i]).
//
// As arrays its steps run side by side, and a network's gradient becomes one product for many steps.
#include <algorithm>
#include <map>

#include "host/ir/rewriter.hpp"
#include "host/ir/work.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

class RecurrenceSplitter : public ir::Rewriter {
 public:
  explicit RecurrenceSplitter(const Graph& graph)
      : Rewriter(graph),
        is_sum_(find_running_sums(graph, live)),
        is_recurrent_(ir::find_downstream(
            graph, [&](Id id) { return in[id].op == Op::carried; },
            [&](const Node& node, std::size_t k) { return in[node[k]].region == node.region; })),
        stays_(ir::find_upstream(
            graph,
            [is_recalled = find_recalled(), this](Id id) {
              return live[id] && (is_recalled[id] || in[id].op == Op::carried || in[id].op == Op::fail);
            },
            [&](const Node& node, std::size_t k) { return in[node[k]].region == node.region; })) {
    for (const Id id : in.loops[ir::top].body) {
      if (live[id] && in[id].op == Op::loop && stage[id] == ir::Stage::sample && may_split(in.loops[in[id].loop()]))
        plan(in[id].loop());
    }
  }

  bool has_work() const { return !second_loops_.empty(); }

 private:
  enum class Source : std::uint8_t { computed, taped };
  using Nodes = std::map<Id, Source>;

  Flags find_recalled() const {
    Flags is_recalled(in.size());
    for (Id id = 0; id < in.size(); ++id) {
      if (live[id] && in[id].op == Op::recall) is_recalled[in[id][0]] = 1;
    }
    return is_recalled;
  }

  bool may_split(const ir::Loop& loop) const {
    constexpr int fewest_steps = 8;
    return loop.count >= fewest_steps && loop.running == none && loop.trips == none &&
           std::ranges::any_of(loop.carried, [&](Id c) { return live[c] && !is_sum_[c]; }) &&
           std::ranges::none_of(loop.body, [&](Id x) { return live[x] && in[x].op == Op::loop; });
  }

  void plan(LoopId id) {
    constexpr double work_to_start = 32, longest_tape = 1 << 16;
    const ir::Loop& loop = in.loops[id];
    Nodes nodes;
    std::vector<Id> wanted;
    std::ranges::copy_if(loop.body, std::back_inserter(wanted), [&](Id x) { return ir::is_accumulation(in[x].op); });
    double moved = 0, taped = 0, tape = 0;
    while (!wanted.empty()) {
      const Id x = wanted.back();
      wanted.pop_back();
      const Node& node = in[x];
      if (node.region != id || x == loop.index || nodes.contains(x)) continue;
      const bool is_cheap = node.op == Op::recall || node.op == Op::load || ir::work_of(in, x) <= node.length;
      if (stays_[x] && (is_recurrent_[x] || !is_cheap)) {
        nodes[x] = Source::taped;
        taped += work_to_start + node.length;
        tape += static_cast<double>(node.length) * loop.count;
        continue;
      }
      nodes[x] = Source::computed;
      if (!stays_[x]) moved += work_to_start + ir::work_of(in, x);
      wanted.insert(wanted.end(), node.operands.begin(), node.operands.end());
    }
    if (moved > 2 * taped && tape <= longest_tape) second_loops_[id] = std::move(nodes);
  }

  Id rewrite(Id id) override {
    return ir::is_accumulation(in[id].op) && second_loops_.contains(in[id].region) ? none : copy(id);
  }

  void after_loop(LoopId id) override {
    if (!second_loops_.contains(id)) return;
    const ir::Loop& loop = in.loops[id];
    const Id first = out.graph().loops[out[now[loop.index]].region].node;
    // Later loops may read the first one's tape too.
    std::vector<std::pair<Id, Id>> in_first{{loop.index, now[loop.index]}};
    const Id step = now[loop.index] = out.open_loop(loop.count);
    for (const auto& [x, source] : second_loops_[id]) {
      in_first.emplace_back(x, now[x]);
      now[x] = source == Source::taped ? recall(now[x], first, step) : copy(x);
    }
    out.close_loop();
    for (const auto& [x, copied] : in_first) now[x] = copied;
  }

  Flags is_sum_, is_recurrent_;
  Flags stays_;  // the first loop needs it
  std::map<LoopId, Nodes> second_loops_;
};

}  // namespace

Graph split_recurrences(Graph graph) {
  RecurrenceSplitter splitter(graph);
  if (!splitter.has_work()) return graph;
  return splitter.run();
}

}  // namespace montegrad::passes
