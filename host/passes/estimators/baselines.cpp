// What is subtracted from a scored draw's credit. Since E[d log q(z) / d theta] = 0, any b that is independent of z
// leaves
//
//   (credit - b) * d log q(z) / d theta
//
// unbiased, and one near the mean credit removes most of the variance. The default is the mean over the other samples
// of the group. "Independent" is the trap: an antithetic partner, or another point of the same Sobol set, is not.
#include "host/passes/estimators/baselines.hpp"

namespace montegrad::passes {
namespace {

using Kind = BaselineSpec::Kind;

Id hidden_input(Builder& out, int number) {
  return out.make(Op::input, ir::Type::real, out.symbols().inputs[number].length, {}, with::input(number));
}

int steps_of(const Graph& graph, const Node& node) {
  constexpr int max_steps = 4096;  // later steps share the last average
  return std::min(graph.loops[node.region].count, max_steps);
}

}  // namespace

void lay_out_averages(const Graph& graph, BaselineSpec& spec) {
  const Flags scored = find_scored(graph);
  for (const Node& node : graph.nodes) {
    if (node.op == Op::density && scored[node.as<ir::Density>().draw])
      spec.first_average[node.draw()] = std::exchange(spec.averages, spec.averages + steps_of(graph, node));
  }
}

Baselines::Baselines(const Graph& graph, const BaselineSpec& spec, Builder& out) : graph_(graph), spec_(spec) {
  const int entries = spec.averages;
  if (entries == 0) return;
  hooks_.average_input = ir::append(out.edit_symbols().inputs, {.name = "moving averages", .length = entries});
  hooks_.credit_tally = ir::append(out.edit_symbols().tallies, {.length = entries});
  hooks_.count_tally = ir::append(out.edit_symbols().tallies, {.length = entries});
}

Baselines::Weight Baselines::weigh(Builder& out, const std::vector<Id>& now, const Node& score, Id credit,
                                   int objective) {
  const Id mask = now[score.as<ir::Score>().mask];
  Weight weight{.score = credit};
  // What the user gave is a guess at the model's own costs, and says nothing of a control variate's.
  if (objective == 0 && graph_.symbols->draws[score.draw()].has_critic) {
    weight.score = out.sub(credit, now[score.as<ir::Score>().critic]);
  } else if (objective == 0 && spec_.kind == Kind::constant) {
    weight.score = out.sub(credit, out.constant(spec_.constant));
  } else if (objective == 0 && spec_.kind == Kind::moving_average) {
    const Id index = score.region == ir::top ? out.integer(0) : now[graph_.loops[score.region].index];
    const Id step = out.make(Op::int_min, {index, out.integer(steps_of(graph_, score) - 1)});
    weight.entry = out.make(Op::int_add, {step, out.integer(spec_.first_average.at(score.draw()))});
    weight.score = out.sub(credit, out.load(hidden_input(out, hooks_.average_input), weight.entry, 1, 1));
  } else if (spec_.kind == Kind::leave_one_out) {
    weight.score = leave_one_out(out, credit, mask);
  }
  weight.score = out.select(mask, weight.score, out.constant(0));
  return weight;
}

Id Baselines::leave_one_out(Builder& out, Id credit, Id mask) {
  if (!spec_.padding_is_real) mask = out.make(Op::both, {mask, out.make(Op::counted, {})});
  if (spec_.sampling != Sampling::independent || !out.graph().is_constant(mask, 1)) {
    return out.sub(credit, mean_of_others(out, credit, mask, spec_.sampling));
  }
  if (hooks_.group_input == none) hooks_.group_input = ir::append(out.edit_symbols().inputs, {.name = "group size"});
  // x less the mean of the other n - 1 is (x - mean of all) * n / (n - 1), and 1 / n is exact.
  const Id n = hidden_input(out, hooks_.group_input);
  const Id one = out.constant(1);
  const Id centred = out.sub(credit, out.mul(out.make(Op::group_sum, {credit}), out.div(one, n)));
  return out.mul(centred, out.div(n, out.sub(n, one)));
}

Id mean_of_others(Builder& out, Id x, Id mask, Sampling sampling) {
  const Id zero = out.constant(0);
  const auto sum_of_others = [&](Id value) {
    const Id own = out.select(mask, value, zero);
    if (sampling == Sampling::sobol) {
      const Id odd = out.is_odd_sample();
      return out.select(odd, out.make(Op::group_sum, {out.select(odd, zero, own)}),
                        out.make(Op::group_sum, {out.select(odd, own, zero)}));
    }
    const Id left_out = sampling == Sampling::antithetic ? out.add(own, out.make(Op::partner, {own})) : own;
    return out.sub(out.make(Op::group_sum, {own}), left_out);
  };
  const Id one = out.constant(1);
  return out.div(sum_of_others(x), out.make(Op::max, {sum_of_others(one), one}));
}

}  // namespace montegrad::passes
