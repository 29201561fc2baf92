// Makes a graph of a sketch. Each region's nodes keep their order, except that a node comes after its operands, and a
// loop after all that it reads from outside.
#include "host/passes/jumps/sketch.hpp"

namespace montegrad::passes::jumps {
namespace {

class Sorter {
 public:
  explicit Sorter(const Graph& graph)
      : g_(graph),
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
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = now_[x];
    return out_.remake(node, operands);
  }

  Id copy_loop(LoopId id) {
    const ir::Loop& loop = g_.loops[id];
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
  return Sorter(whole).run();
}

}  // namespace montegrad::passes::jumps
