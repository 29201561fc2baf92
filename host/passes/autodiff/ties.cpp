// At a zero start, or where whole numbers meet, many samples sit exactly on a kink. If each kink picks a side by
// itself, kinks that should cancel do not:
//
//   max(x, 0) - max(-x, 0) = x,  but at 0 the constant sides give a slope of 0.
//
// Where no kink feeds another, giving each side half is the mean of the two one-sided derivatives, and costs nothing.
// Otherwise every kink takes the side that one small step in the parameters would put it on (see Direction), and the
// gradient is that of one smooth piece of the model. The side can mostly be told from the graph, and is then set by
// the order of the operands.
#include <algorithm>
#include <limits>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/autodiff/corners.hpp"
#include "host/passes/autodiff/direction.hpp"

namespace montegrad::passes {
namespace {

bool is_extreme(Op op) { return op == Op::min || op == Op::max || op == Op::abs || op == Op::row_max; }
bool is_comparison(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }
bool is_logic(Op op) { return op == Op::both || op == Op::either || op == Op::invert; }

struct Kinks {
  explicit Kinks(const Graph& g) : is_kink(g.size()), sides(g.size()) {
    const Flags moved = find_moved(g);
    const Flags differentiated = find_differentiated(g);
    Flags clamps(g.size());
    for (Id id = 0; id < g.size(); ++id) {
      const bool is_root = g[id].op == Op::sqrt || g[id].op == Op::pow || g[id].op == Op::log;
      if (const Id clamp = is_root ? clamp_under(g, id) : none; clamp != none) clamps[clamp] = 1;
    }
    const Flags decided = ir::find_downstream(
        g, [&](Id id) { return is_comparison(g[id].op) && (moved[g[id][0]] || moved[g[id][1]]); },
        [](const Node& node, std::size_t /*k*/) { return is_logic(node.op); });
    bool can_halve = true;
    for (Id id = 0; id < g.size(); ++id) {
      const Node& n = g[id];
      const bool is_branch = n.op == Op::select && n.seam() == ir::Seam::kink && decided[n[0]];
      const bool is_piece = n.op == Op::piece && (moved[n[1]] || moved[n[2]]);
      is_kink[id] = is_piece || (differentiated[id] && !clamps[id] && (is_branch || (is_extreme(n.op) && moved[id])));
      can_halve = can_halve && !clamps[id] && !(is_kink[id] && !is_extreme(n.op));
    }
    sides = ir::find_upstream(
        g, [&](Id id) { return is_kink[id]; },
        [&](const Node& node, std::size_t /*k*/) {
          return is_kink[&node - g.nodes.data()] || is_logic(node.op) || is_comparison(node.op);
        });
    const Flags after_kink = ir::find_downstream(
        g, [&](Id id) { return is_kink[id]; },
        [&](const Node& node, std::size_t k) { return is_direct_slope(g, node, k); });
    for (Id id = 0; id < g.size(); ++id) {
      if (!is_kink[id]) continue;
      can_halve = can_halve && std::ranges::none_of(g[id].operands, [&](Id x) { return after_kink[x]; });
      rule = ir::Ties::halved;
    }
    if (rule == ir::Ties::halved && !can_halve) rule = ir::Ties::first_side;
  }

  Flags is_kink, sides;
  ir::Ties rule = ir::Ties::constant_side;
};

/// The rate of a product, or of a state that continuous noise drives, would cost a third as much as the gradient. Kinks
/// on one such value agree without it.
Flags find_dear(const Graph& g) {
  Flags dear = find_continuous(g);
  for (Id id = 0; id < g.size(); ++id)
    dear[id] = g[id].op == Op::dot || g[id].op == Op::matvec || g[id].op == Op::cholesky || g[id].op == Op::solve ||
               (g[id].op == Op::carried && dear[id]);
  return dear;
}

/// The signs that a rate can have, by its form.
struct Signs {
  bool negative = true, positive = true;
};

Signs signs_of(const Builder& b, Id id, int depth = 8) {
  const Node& n = b[id];
  if (n.op == Op::constant) return {n.value < 0, n.value > 0};
  if (n.op == Op::table) {
    const auto [least, most] = std::ranges::minmax(*b.symbols().tables[n.table()]);
    return {least < 0, most > 0};
  }
  if (n.op == Op::exp || n.op == Op::sigmoid) return {false, true};
  if (depth == 0) return {};
  const auto of = [&](std::size_t k) { return signs_of(b, n[k], depth - 1); };
  const auto either = [](Signs x, Signs y) { return Signs{x.negative || y.negative, x.positive || y.positive}; };
  const auto flipped = [](Signs x) { return Signs{x.positive, x.negative}; };
  switch (n.op) {
    case Op::load:
    case Op::repeat:
    case Op::row_sum: return of(0);
    case Op::neg: return flipped(of(0));
    case Op::add:
    case Op::min:
    case Op::max: return either(of(0), of(1));
    case Op::sub: return either(of(0), flipped(of(1)));
    case Op::select: return either(of(1), of(2));
    case Op::mul:
    case Op::guarded_mul: {
      const Signs x = of(0), y = of(1);
      return either(y.positive ? x : Signs{false, false}, y.negative ? flipped(x) : Signs{false, false});
    }
    default: return {};
  }
}

class TieBreaker : public ir::Rewriter {
 public:
  TieBreaker(const Graph& graph, const Kinks& kinks)
      : Rewriter(graph),
        kinks_(kinks),
        parametric_(find_parametric(graph)),
        direction_(graph, kinks.sides, find_dear(graph), out, now) {
    out.edit_symbols().ties = kinks.rule;
  }

 private:
  Id rewrite(Id id) override {
    now[id] = kinks_.is_kink[id] ? settle(id) : leave(id);
    direction_.follow(id);
    return now[id];
  }

  Id leave(Id id) {
    const Node& n = in[id];
    if (n.op == Op::piece) return now[n[0]];
    const bool has_constant_side_last = (n.op == Op::min || n.op == Op::max) && parametric_[n[0]];
    return has_constant_side_last ? out.remake(n, {now[n[1]], now[n[0]]}) : copy(id);
  }

  Id settle(Id id) {
    const Node& n = in[id];
    const auto side = [&](int k) { return Side{now[n[k]], direction_.of(n[k])}; };
    switch (n.op) {
      case Op::min:
      case Op::max: return extreme(n.op, side(0), side(1));
      case Op::abs: return extreme(Op::max, side(0), {out.neg(side(0).value), out.neg(side(0).rate)});
      case Op::row_max: return largest_in_row(n, side(0));
      case Op::select: return branch(n, side(1), side(2));
      default: return piece(now[n[0]], side(1), side(2));
    }
  }

  struct Side {
    Id value, rate;
  };

  /// The comparison as it will be after the step.
  Id compare(Op op, Side a, Side b) {
    const Id tie = out.make(Op::equal, {a.value, b.value});
    const Id left = out.select(tie, a.rate, a.value);
    return out.make(op, {left, out.select(tie, b.rate, b.value)});
  }

  Id extreme(Op op, Side a, Side b) {
    const Signs gain = signs_of(out, op == Op::max ? out.sub(a.rate, b.rate) : out.sub(b.rate, a.rate));
    if (!gain.negative) return out.make(op, {a.value, b.value});
    if (!gain.positive) return out.make(op, {b.value, a.value});
    const Id second_wins = op == Op::max ? compare(Op::less, a, b) : compare(Op::less, b, a);
    const Id second_is_nan = out.make(Op::invert, {out.make(Op::equal, {b.value, b.value})});
    return out.select(out.make(Op::either, {second_wins, second_is_nan}), b.value, a.value);
  }

  Id largest_in_row(const Node& n, Side x) {
    const Id is_tied = out.make(Op::equal, {x.value, out.repeat(out.remake(n, {x.value}), n.width())});
    const Id lowest = out.constant(-std::numeric_limits<double>::infinity());
    const Id fastest = out.repeat(out.remake(n, {out.select(is_tied, x.rate, lowest)}), n.width());
    return out.remake(n, {out.select(out.make(Op::less, {x.rate, fastest}), lowest, x.value)});
  }

  /// A condition may also guard an arm that is singular at the seam, and it then stands as written.
  Id branch(const Node& n, Side a, Side b) {
    const Id gap = out.make(Op::abs, {out.sub(a.rate, b.rate)});
    const Id is_finite = out.make(Op::less, {gap, out.constant(std::numeric_limits<double>::infinity())});
    const Id is_free = out.make(Op::both, {out.make(Op::equal, {a.value, b.value}), is_finite});
    return out.select(out.select(is_free, after_step(n[0]), now[n[0]]), a.value, b.value);
  }

  Id after_step(Id condition, int depth = 8) {
    const Node& n = in[condition];
    if (is_comparison(n.op)) return compare(n.op, {now[n[0]], direction_.of(n[0])}, {now[n[1]], direction_.of(n[1])});
    if (!is_logic(n.op) || depth == 0) return now[condition];
    std::vector<Id> parts = n.operands;
    for (Id& part : parts) part = after_step(part, depth - 1);
    return out.remake(n, parts);
  }

  Id piece(Id number, Side x, Side start) {
    if (!signs_of(out, out.sub(x.rate, start.rate)).negative) return number;
    const Id before = out.make(Op::int_max, {out.make(Op::int_sub, {number, out.integer(1)}), out.integer(0)});
    return out.select(compare(Op::less, x, start), before, number);
  }

  void begin_body(LoopId loop) override { direction_.begin_body(loop); }
  void end_body(LoopId loop) override { direction_.end_body(loop); }

  const Kinks& kinks_;
  Flags parametric_;
  Direction direction_;
};

}  // namespace

Graph break_ties(Graph graph) {
  const auto could_tie = [](const Node& n) { return is_extreme(n.op) || n.op == Op::select || n.op == Op::piece; };
  if (std::ranges::none_of(graph.nodes, could_tie)) return graph;
  Kinks kinks(graph);
  Flags comparing(graph.size());
  for (Id id = 0; id < graph.size(); ++id)
    comparing[id] = is_comparison(graph[id].op)
                        ? kinks.sides[id]
                        : kinks.is_kink[id] && is_extreme(graph[id].op) && graph[id].op != Op::row_max;
  if (std::optional<Graph> snapped = snap_near_ties(graph, comparing)) kinks = Kinks(graph = std::move(*snapped));
  if (std::ranges::count(graph.nodes, Op::piece, &Node::op) > 0) kinks.rule = ir::Ties::first_side;
  if (kinks.rule == ir::Ties::first_side) return TieBreaker(graph, kinks).run();
  const auto symbols = std::make_shared<ir::Symbols>(*graph.symbols);
  symbols->ties = kinks.rule;
  graph.symbols = symbols;
  return graph;
}

}  // namespace montegrad::passes
