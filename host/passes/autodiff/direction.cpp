#include "host/passes/autodiff/direction.hpp"

#include <limits>

#include "host/passes/autodiff/partials.hpp"

namespace montegrad::passes {
namespace {

/// From 1 to 2, and exact in float32.
double irregular(int stream, int element) {
  constexpr int steps = 1 << 23;
  return 1 + static_cast<double>(kernels::ops::shuffle(element % steps, steps, stream)) / steps;
}

}  // namespace

Flags find_moved(const Graph& graph) {
  return ir::find_downstream(
      graph, [&](Id id) { return is_parameter(graph, id); },
      [&](const Node& node, std::size_t k) { return is_direct_slope(graph, node, k); });
}

Direction::Direction(const Graph& graph, const Flags& wanted, Flags free, Builder& out, const std::vector<Id>& now)
    : in_(graph), free_(std::move(free)), out_(out), now_(now), zero_(out.constant(0)), rate_(graph.size(), zero_) {
  const Flags moved = find_moved(graph);
  followed_ = ir::find_upstream(
      graph, [&](Id id) { return wanted[id] && moved[id]; },
      [&](const Node& node, std::size_t k) {
        return !free_[&node - graph.nodes.data()] && moved[node[k]] && is_differentiable(graph, node, k);
      });
}

void Direction::follow(Id id) {
  if (!followed_[id]) return;
  rate_[id] = free_[id] ? out_.constant(-irregular(-1, id)) : find(id);
}

void Direction::begin_body(LoopId loop) {
  for (const Id c : in_.loops[loop].carried) {
    // Upwards, since `interpolate` then keeps the piece that it finds.
    if (followed_[c]) rate_[c] = free_[c] ? out_.constant(irregular(-1, c)) : out_.carry(in_full(in_[c][0]));
  }
}

void Direction::end_body(LoopId loop) {
  for (const Id c : in_.loops[loop].carried) {
    if (followed_[c] && !free_[c]) out_.set_next(rate_[c], in_full(in_[c][1]));
  }
}

Id Direction::find(Id id) {
  const Node& node = in_[id];
  switch (node.op) {
    case Op::input: return of_input(node);
    case Op::result: return free_[node[0]] ? rate_[node[0]] : out_.result(rate_[node[0]]);
    case Op::select: return out_.select(now_[node[0]], rate_[node[1]], rate_[node[2]]);
    case Op::min:
    case Op::max:
    case Op::abs:
    case Op::row_max: return of_extreme(node);
    case Op::dot:
    case Op::matvec: return of_product(node);
    case Op::frozen_density: return rate_[node[0]];
    default: break;
  }
  if (!ir::is_elementwise(node.op) && node.op != Op::attach) {  // it is linear
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = in_[x].type == ir::Type::real ? in_full(x) : now_[x];
    return out_.remake(node, operands);
  }
  const Application f = application_of(in_, id, now_, followed_);
  Id sum = zero_;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    if (rate_[node[k]] != zero_ && is_differentiable(in_, node, k))
      sum = out_.add(sum, chain(out_, f, k, rate_[node[k]], has(node.op, trait::singular)));
  }
  return sum;
}

Id Direction::of_input(const Node& input) {
  std::vector<double> step(input.length);
  for (int k = 0; k < input.length; ++k) step[k] = -irregular(input.input(), k);
  return input.length == 1 ? out_.constant(step[0]) : out_.table(std::move(step));
}

/// Among operands that tie, the rate is that of the one that is about to win.
Id Direction::of_extreme(const Node& node) {
  const Id a = now_[node[0]];
  const Id rate = rate_[node[0]];
  if (node.op == Op::row_max) {
    const Id largest = out_.repeat(out_.remake(node, {a}), node.width());
    const Id is_largest = out_.make(Op::equal, {a, largest});
    return out_.remake(node, {out_.select(is_largest, rate, out_.constant(-std::numeric_limits<double>::infinity()))});
  }
  const bool is_abs = node.op == Op::abs;
  const Id b = is_abs ? zero_ : now_[node[1]];
  const Id other = is_abs ? out_.neg(rate) : rate_[node[1]];
  const Id wins = node.op == Op::min ? out_.make(Op::less, {a, b}) : out_.make(Op::less, {b, a});
  const Id apart = out_.select(wins, rate, other);
  const Id at_a_tie = out_.make(is_abs ? Op::max : node.op, {rate, other});
  return out_.select(out_.make(Op::equal, {a, b}), at_a_tie, apart);
}

Id Direction::of_product(const Node& node) {
  const Id left = rate_[node[0]] == zero_ ? zero_ : out_.remake(node, {in_full(node[0]), now_[node[1]]});
  return rate_[node[1]] == zero_ ? left : out_.add(left, out_.remake(node, {now_[node[0]], in_full(node[1])}));
}

}  // namespace montegrad::passes
