// An outcome of mass p = 0 is never drawn, so no estimator sees the term
//
//   (d p / d theta) * f(that outcome),
//
// and exp(log(w)) at w = 0 loses its slope in the same way. That matters only if a parameter moves the 0: a masked
// action is fine. So beside each such value the pass builds a flag for "moves" (see Motion), and fails or warns only
// where the value is 0 and the flag is set.
#include <fmt/core.h>

#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/motion.hpp"
#include "host/passes/checks/checks.hpp"

namespace montegrad::passes {
namespace {

bool needs_motion(const Graph& g, const Node& node) {
  return node.op == Op::checked && g.symbols->checks[node.check()].kind == ir::CheckInfo::Kind::if_moved;
}

/// Logs of the inputs whose -inf would become a finite value, and their infinite slope a gradient of 0.
Flags find_hidden_logs(const Graph& g, const Flags& parametric) {
  Flags hidden = ir::find_upstream(
      g, [&](Id id) { return g[id].op == Op::exp || g[id].op == Op::sigmoid || g[id].op == Op::softplus; },
      [&](const Node& node, std::size_t k) { return node.op != Op::draw && is_differentiable(g, node, k); });
  for (Id id = 0; id < g.size(); ++id) {
    hidden[id] = hidden[id] && parametric[id] && g[id].is_same_in_all_samples() &&
                 (g[id].op == Op::log || g[id].op == Op::log1p);
  }
  return hidden;
}

class ZeroWatcher : public ir::Rewriter {
 public:
  ZeroWatcher(const Graph& graph, const Flags& parametric, const Flags& hidden)
      : Rewriter(graph), parametric_(parametric), hidden_(hidden), followed_(graph.size()) {
    for (Id id = 0; id < in.size(); ++id) {
      if (live[id] && hidden[id]) followed_[in[id][0]] = 1;
      if (!live[id] || !needs_motion(in, in[id])) continue;
      const Id mass = in[id].as<ir::Checked>().shown;
      followed_[mass] = parametric[mass];
    }
    followed_ = ir::find_upstream(
        in, [&](Id id) { return followed_[id]; },
        [&](const Node& node, std::size_t k) {
          return parametric[node[k]] && node.op != Op::draw && is_differentiable(in, node, k);
        });
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (needs_motion(in, node)) {
      const auto [value, condition, mass] = node.as<ir::Checked>();
      const Id holds = out.make(Op::either, {now[condition], out.make(Op::equal, {motion_.of(mass), out.constant(0)})});
      now[id] = out.graph().is_constant(holds, 1) ? now[value] : out.remake(node, {now[value], holds, now[mass]});
    } else {
      now[id] = copy(id);
    }
    if (followed_[id]) motion_.follow(id);
    if (hidden_[id]) warn_of_zero(node);
    return now[id];
  }

  void warn_of_zero(const Node& log) {
    const Id is_zero = out.make(Op::equal, {now[log[0]], out.constant(log.op == Op::log ? 0 : -1)});
    const Id count = out.sum(out.select(is_zero, motion_.of(log[0]), out.constant(0)));
    const std::string warning = fmt::format(
        "A log{} is of a 0 that a parameter moves, so the gradient misses what a small change would bring in. Keep it "
        "above 0, or make its log the parameter.",
        log.place.line == 0 ? "" : " at or after " + log.place.text());
    out.make(Op::tally, {count}, with::tally(out.edit_symbols().tally_for(warning)));
  }

  void begin_body(LoopId loop) override {
    for (const Id carried : in.loops[loop].carried) {
      if (followed_[carried]) motion_.carry(carried);
    }
  }

  void end_body(LoopId loop) override {
    for (const Id carried : in.loops[loop].carried) {
      if (followed_[carried]) motion_.set_next(carried);
    }
  }

  const Flags &parametric_, &hidden_;
  Flags followed_;
  Motion motion_{in, parametric_, out, now};
};

}  // namespace

Graph watch_moved_zeros(const Graph& graph) {
  const Flags parametric = find_parametric(graph);
  const Flags hidden = find_hidden_logs(graph, parametric);
  const bool has_work = std::ranges::count(hidden, 1) > 0 ||
                        std::ranges::any_of(graph.nodes, [&](const Node& node) { return needs_motion(graph, node); });
  if (!has_work) return graph;
  return ZeroWatcher(graph, parametric, hidden).run();
}

}  // namespace montegrad::passes
