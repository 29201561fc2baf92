// The slope of sqrt(u) at u = 0 is infinite, and the chain rule then gives inf * 0 where u is still:
//
//   sqrt(v * count) at count = 0,    sqrt(sum(square(w))) at w = 0.
//
// The first is constant, and the second is at its minimum, so 0 is right for both. A blanket inf * 0 = 0 would also
// give 0 for square(sqrt(v)) at v = 0, where 1 is right. So the operand is frozen only where it is 0 and its rate (see
// Direction) is 0 too. The same goes for pow, and for a log whose -inf an exp takes back to 0.
#include <fmt/core.h>

#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/autodiff/corners.hpp"
#include "host/passes/autodiff/direction.hpp"

namespace montegrad::passes {
namespace {

struct Roots {
  explicit Roots(const Graph& g) : guarded(g.size()), needs_rate(g.size()) {
    const Flags parametric = find_parametric(g);
    const Flags live = ir::find_live(g);
    const Flags hidden = find_hidden_logs(g, parametric);
    for (Id id = 0; id < g.size(); ++id) {
      const Node& n = g[id];
      const bool is_power = n.op == Op::pow && (g[n[1]].op != Op::constant || g[n[1]].value < 1);
      guarded[id] = live[id] && (n.op == Op::sqrt || is_power || hidden[id]) && parametric[n[0]];
    }
    if (std::ranges::count(guarded, 1) == 0) return;

    const std::vector<Zeros> zeros = find_zeros(g, find_moved(g));
    for (Id id = 0; id < g.size(); ++id) {
      if (!guarded[id]) continue;
      const Zeros kind = g[id].op == Op::log1p ? Zeros::any : zeros[g[id][0]];
      // A clamp passes no derivative from its constant side, which wins ties here.
      const Id clamp = clamp_under(g, id);
      guarded[id] = kind != Zeros::never && (clamp == none || kind == Zeros::any);
      needs_rate[g[id][0]] |= static_cast<std::uint8_t>(kind == Zeros::any);
    }
  }

  Flags guarded, needs_rate;
};

class RootGuard : public ir::Rewriter {
 public:
  RootGuard(const Graph& graph, const Roots& roots)
      : Rewriter(graph), roots_(roots), direction_(graph, roots.needs_rate, Flags(graph.size()), out, now) {}

 private:
  Id rewrite(Id id) override {
    now[id] = roots_.guarded[id] ? guard(id) : copy(id);
    direction_.follow(id);
    return now[id];
  }

  Id guard(Id id) {
    const Node& node = in[id];
    std::vector<Id> operands = operands_of(id);
    const Id zero = out.constant(0);
    const Id at_zero = out.make(Op::equal, {operands[0], node.op == Op::log1p ? out.constant(-1) : zero});
    const Id is_still = out.make(Op::equal, {roots_.needs_rate[node[0]] ? direction_.of(node[0]) : zero, zero});
    const bool is_root = node.op == Op::sqrt || node.op == Op::pow;
    if (is_root && roots_.needs_rate[node[0]] && node.is_same_in_all_samples()) warn(node, at_zero, is_still);
    const Id is_stuck = out.make(Op::both, {at_zero, is_still});
    operands[0] = out.select(is_stuck, out.make(Op::stop_gradient, {operands[0]}), operands[0]);
    return out.remake(node, operands);
  }

  /// The run fails unless the root's adjoint is exactly 0, and a 0 cannot tell an unselected arm from a square.
  void warn(const Node& root, Id at_zero, Id is_still) {
    Id is_singular = out.make(Op::both, {at_zero, out.make(Op::invert, {is_still})});
    if (root.op == Op::pow) {
      const Id power = now[root[1]];
      is_singular = out.make(Op::both, {is_singular, out.make(Op::less, {out.constant(0), power})});
      is_singular = out.make(Op::both, {is_singular, out.make(Op::less, {power, out.constant(1)})});
    }
    const std::string warning = fmt::format(
        "{}: this {} is of a 0 that a parameter moves. Its slope there is infinite, so the gradient may miss a term. "
        "Keep it above 0, or make the root itself the parameter.",
        root.place.text(), ir::info(root.op).name);
    const Id count = out.sum(out.select(is_singular, out.constant(1), out.constant(0)));
    out.make(Op::tally, {count}, with::tally(out.edit_symbols().tally_for(warning)));
  }

  void begin_body(LoopId loop) override { direction_.begin_body(loop); }
  void end_body(LoopId loop) override { direction_.end_body(loop); }

  const Roots& roots_;
  Direction direction_;
};

}  // namespace

Graph guard_roots(Graph graph) {
  const Roots roots(graph);
  return std::ranges::count(roots.guarded, 1) == 0 ? std::move(graph) : RootGuard(graph, roots).run();
}

}  // namespace montegrad::passes
