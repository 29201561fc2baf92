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
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/checks/checks.hpp"

namespace montegrad::passes {
namespace {

bool needs_motion(const Graph& g, const Node& node) {
  return node.op == Op::checked && g.symbols->checks[node.check()].kind == ir::CheckInfo::Kind::if_moved;
}

/// Where only sums lie between a log and the exp that undoes it, as with a mixture's weight, the lost slope is not 0.
Flags find_undone(const Graph& g) {
  return ir::find_upstream(
      g, [&](Id id) { return absorbs_infinity(g[id]); },
      [&](const Node& n, std::size_t k) {
        const bool moves_elements = !ir::is_elementwise(n.op) && n.op != Op::dot && n.op != Op::matvec;
        const bool adds = n.op == Op::add || n.op == Op::sub || n.op == Op::neg || n.op == Op::select;
        return (moves_elements || adds || absorbs_infinity(n)) && is_direct_slope(g, n, k);
      });
}

class ZeroWatcher : public ir::Rewriter {
 public:
  ZeroWatcher(const Graph& graph, const Flags& parametric, const Flags& hidden,
              const std::vector<Place>& logs_of_inputs)
      : Rewriter(graph),
        logs_of_inputs_(logs_of_inputs),
        parametric_(parametric),
        hidden_(hidden),
        undone_(find_undone(graph)),
        followed_(graph.size()) {
    for (Id id = 0; id < in.size(); ++id) {
      if (live[id] && hidden[id]) followed_[in[id][0]] = 1;
      if (!live[id] || !needs_motion(in, in[id])) continue;
      const Id mass = in[id].as<ir::Checked>().shown;
      followed_[mass] = parametric[mass];
    }
    followed_ = ir::find_upstream(
        in, [&](Id id) { return followed_[id]; },
        [&](const Node& node, std::size_t k) { return parametric[node[k]] && is_direct_slope(in, node, k); });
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
    return hidden_[id] ? watch_log(id) : now[id];
  }

  Id watch_log(Id id) {
    const Node& log = in[id];
    const Id zero = out.constant(0);
    const Id is_zero = out.make(Op::equal, {now[log[0]], log.op == Op::log ? zero : out.constant(-1)});
    const Id count = out.sum(out.select(is_zero, motion_.of(log[0]), zero));
    const std::string remedy =
        "The gradient would miss what a small change brings in: keep it above 0, or make its log the parameter.";
    const auto is_this_line = [&](Place place) { return ir::is_same_line(place, log.place); };
    if (undone_[id] && std::ranges::none_of(logs_of_inputs_, is_this_line)) {
      const int check = ir::append(out.edit_symbols().checks, {log.place, "a weight whose log is taken here",
                                                               "above 0, since a parameter moves it", remedy});
      return out.make(Op::checked, {now[id], out.make(Op::equal, {count, zero}), zero}, with::check(check));
    }
    const std::string warning =
        fmt::format("{}: this log is of a 0 that a parameter moves. {}", log.place.text(), remedy);
    out.make(Op::tally, {count}, with::tally(out.edit_symbols().tally_for(warning)));
    return now[id];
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

  const std::vector<Place>& logs_of_inputs_;
  const Flags &parametric_, &hidden_;
  Flags undone_, followed_;
  Motion motion_{in, parametric_, out, now};
};

}  // namespace

std::vector<Place> find_logs_of_inputs(const Graph& graph) {
  std::vector<Place> places;
  for (const Node& node : graph.nodes) {
    if (is_logarithm(node) && node.is_same_in_all_samples() &&
        (places.empty() || !ir::is_same_line(places.back(), node.place)))
      places.push_back(node.place);
  }
  return places;
}

Graph watch_moved_zeros(Graph graph, const std::vector<Place>& logs_of_inputs) {
  const Flags parametric = find_parametric(graph);
  Flags hidden = find_hidden_logs(graph, parametric);
  if (std::ranges::count(graph.nodes, Op::unchecked, &Node::op) > 0) {
    // The logs that find the root of a jump are not the model's.
    const Flags own = ir::find_upstream(
        graph, [&](Id id) { return ir::is_effect(graph[id].op) && graph[id].op != Op::tally; },
        [](const Node& node, std::size_t k) {
          return node.op != Op::unchecked && (node.op != Op::with_faults || k == 0);
        });
    std::ranges::transform(hidden, own, hidden.begin(), std::logical_and());
  }
  const bool has_work = std::ranges::count(hidden, 1) > 0 ||
                        std::ranges::any_of(graph.nodes, [&](const Node& node) { return needs_motion(graph, node); });
  if (!has_work) return graph;
  return ZeroWatcher(graph, parametric, hidden, logs_of_inputs).run();
}

}  // namespace montegrad::passes
