#include "host/passes/autodiff/direction.hpp"

#include <limits>

namespace montegrad::passes {
namespace {

/// From 1 to 2, and exact in float32.
double irregular(int stream, int element) {
  constexpr int steps = 1 << 23;
  return 1 + static_cast<double>(kernels::ops::shuffle(element % steps, steps, stream)) / steps;
}

Flags find_followed(const Graph& graph, const Flags& wanted, const Flags& free) {
  const Flags moved = find_moved(graph);
  return ir::find_upstream(
      graph, [&](Id id) { return wanted[id] && moved[id]; },
      [&](const Node& node, std::size_t k) {
        return !free[&node - graph.nodes.data()] && moved[node[k]] && is_differentiable(graph, node, k);
      });
}

}  // namespace

Flags find_moved(const Graph& graph) {
  return ir::find_downstream(
      graph, [&](Id id) { return is_parameter(graph, id); },
      [&](const Node& node, std::size_t k) { return is_direct_slope(graph, node, k); });
}

Direction::Direction(const Graph& graph, const Flags& wanted, Flags free, Builder& out, const std::vector<Id>& now)
    : Rates(graph, find_followed(graph, wanted, free), out, now), free_(std::move(free)) {}

Id Direction::find(Id id) {
  if (free_[id]) return out_.constant(-irregular(-1, id));
  const Op op = in_[id].op;
  return op == Op::min || op == Op::max || op == Op::abs || op == Op::row_max ? of_extreme(in_[id]) : Rates::find(id);
}

/// Upwards, since `interpolate` then keeps the piece that it finds.
Id Direction::in_place_of_carrying(Id carried) { return free_[carried] ? out_.constant(irregular(-1, carried)) : none; }

Id Direction::of_input(const Node& input) {
  std::vector<double> step(input.length);
  for (int k = 0; k < input.length; ++k) step[k] = -irregular(input.input(), k);
  return input.length == 1 ? out_.constant(step[0]) : out_.table(std::move(step));
}

/// Among operands that tie, the rate is that of the one that is about to win.
Id Direction::of_extreme(const Node& node) {
  const Id a = now_[node[0]];
  const Id rate = of(node[0]);
  if (node.op == Op::row_max) {
    const Id largest = out_.repeat(out_.remake(node, {a}), node.width());
    const Id is_largest = out_.make(Op::equal, {a, largest});
    return out_.remake(node, {out_.select(is_largest, rate, out_.constant(-std::numeric_limits<double>::infinity()))});
  }
  const bool is_abs = node.op == Op::abs;
  const Id b = is_abs ? zero_ : now_[node[1]];
  const Id other = is_abs ? out_.neg(rate) : of(node[1]);
  const Id wins = node.op == Op::min ? out_.make(Op::less, {a, b}) : out_.make(Op::less, {b, a});
  const Id apart = out_.select(wins, rate, other);
  const Id at_a_tie = out_.make(is_abs ? Op::max : node.op, {rate, other});
  return out_.select(out_.make(Op::equal, {a, b}), at_a_tie, apart);
}

}  // namespace montegrad::passes
