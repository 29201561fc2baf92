// Makes a graph of a sketch. Each region's nodes keep their order, except that a node comes after its operands, and a
// loop after all that it reads from outside.
#include "host/passes/jumps/sketch.hpp"

namespace montegrad::passes::jumps {
namespace {

class Sorter {
 public:
  Sorter(const Graph& graph, LoopId first_added)
      : g_(graph),
        first_added_(first_added),
        out_(graph.symbols, Builder::Mode::optimise),
        live_(graph.size()),
        after_(graph.size()),
        now_(graph.size(), none) {
    for (Id id = 0; id < g_.size(); ++id) {
      if (ir::is_effect(g_[id].op)) keep(id);
    }
  }

  Graph run() && {
    copy_body(ir::top);
    return std::move(out_).finish();
  }

 private:
  static constexpr Id unrolled = -2;

  void keep(Id root) {
    for (std::vector<Id> waiting{root}; !waiting.empty();) {
      const Id id = waiting.back();
      waiting.pop_back();
      if (!ir::raise(live_, id)) continue;
      if (g_[id].region != ir::top) waiting.push_back(g_.loops[g_[id].region].node);
      for (const Id x : g_[id].operands) {
        waiting.push_back(x);
        if (!g_.encloses(g_[x].region, g_[id].region)) continue;
        Id reader = id;
        while (g_[reader].region != g_[x].region) reader = g_.loops[g_[reader].region].node;
        after_[reader].push_back(x);
      }
    }
  }

  void copy_body(LoopId region) {
    for (const Id root : g_.loops[region].body) {
      if (!live_[root]) continue;
      work_up(
          root, [&](Id id) { return now_[id] != none; }, [&](Id id) { return after_[id]; },
          [&](Id id) { now_[id] = g_[id].op == Op::loop ? copy_loop(g_[id].loop()) : copy(g_[id]); });
    }
  }

  Id copy(const Node& node) {
    if (node.op == Op::result && now_[node[1]] == unrolled) return now_[node[0]];
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = now_[x];
    return out_.remake(node, operands);
  }

  /// The replays of a few thresholds have much in common, once their steps are apart.
  bool is_worth_unrolling(LoopId id) const {
    constexpr int most_steps = 16, most_nodes = 32;
    const ir::Loop& loop = g_.loops[id];
    int nodes = 0;
    for (const Id x : loop.body) {
      if (live_[x]) nodes += has(g_[x].op, trait::per_sample | trait::stays) ? most_nodes + 1 : 1;
    }
    return id >= first_added_ && loop.running == none && loop.count <= most_steps && nodes <= most_nodes;
  }

  Id unroll(const ir::Loop& loop) {
    for (int step = 0; step <= loop.count; ++step) {
      std::vector<Id> state;
      state.reserve(loop.carried.size());
      for (const Id c : loop.carried) state.push_back(now_[g_[c][step == 0 ? 0 : 1]]);
      for (std::size_t k = 0; k < state.size(); ++k) now_[loop.carried[k]] = state[k];
      if (step == loop.count) break;
      now_[loop.index] = out_.integer(step);
      for (const Id x : loop.body) now_[x] = none;
      copy_body(g_[loop.index].region);
    }
    return unrolled;
  }

  Id copy_loop(LoopId id) {
    const ir::Loop& loop = g_.loops[id];
    if (is_worth_unrolling(id)) return unroll(loop);
    now_[loop.index] = out_.open_loop(loop.count);
    for (const Id c : loop.carried) {
      if (live_[c]) now_[c] = out_.carry(now_[g_[c][0]]);
    }
    copy_body(id);
    for (const Id c : loop.carried) {
      if (live_[c]) out_.set_next(now_[c], now_[g_[c][1]]);
    }
    out_.place = g_[loop.node].place;
    return out_.close_loop(loop.running == none ? none : now_[loop.running]);
  }

  const Graph& g_;
  LoopId first_added_;
  Builder out_;
  Flags live_;
  std::vector<std::vector<Id>> after_;  // the nodes of its own region that each must follow
  std::vector<Id> now_;
};

}  // namespace

Graph Sketch::in_order(const std::map<Id, Id>& replacements) const {
  Graph whole = graph();
  for (Id id = 0; id < originals_; ++id) {
    for (Id& x : whole.nodes[id].operands) {
      if (const auto found = replacements.find(x); found != replacements.end()) x = found->second;
    }
  }
  return Sorter(whole, original_loops_).run();
}

}  // namespace montegrad::passes::jumps
