#include "host/passes/autodiff/primal.hpp"

#include <algorithm>

namespace montegrad::passes {

Primal::Primal(const Graph& graph, const LoopCosts& costs)
    : Rewriter(graph),
      active(find_active(graph)),
      is_sum(find_running_sums(graph, live)),
      strategy(graph.loops.size(), Strategy::skip),
      tangents(graph.loops.size()),
      totals(out),
      costs_(costs) {
  for (LoopId id = 1; id < std::ssize(in.loops); ++id) {
    const ir::Loop& loop = in.loops[id];
    bool has_derivative = false;
    ir::for_each_in_loop(in, id, [&](Id x) { has_derivative |= active[x] != 0; });
    if (!has_derivative) continue;
    if (std::ranges::all_of(loop.carried, [&](Id c) { return !live[c] || is_sum[c]; })) {
      strategy[id] = Strategy::replay;
    } else {
      tangents[id] = LoopTangents::plan(in, id, active, costs.max_tangents);
      strategy[id] = tangents[id] ? Strategy::tangents : Strategy::tape;
    }
  }
}

Id Primal::rewrite(Id id) {
  const Node& node = in[id];
  if (ir::is_mark(node.op)) return now[node[0]];
  if (ir::is_effect(node.op)) return with_effects_ ? rewrite_effect(id) : none;
  if (node.op != Op::loop) return copy(id);
  const bool outer = std::exchange(with_effects_, with_effects_ && !defers_effects(node.loop()));
  const Id loop = copy(id);
  with_effects_ = outer;
  return loop;
}

Id Primal::rewrite_effect(Id id) {
  const Node& node = in[id];
  using Kind = Totals::Key::Kind;
  if (node.op != Op::cost && node.op != Op::tally) return node.op == Op::credit ? none : copy(id);
  if (node.op == Op::cost && node.objective() > 0 && in.symbols->tangents > 0) return none;  // only its slope is read
  const Totals::Key key =
      node.op == Op::cost ? Totals::Key{Kind::value, node.objective()} : Totals::Key{Kind::tally, 0, node.tally()};
  const Id term = node[0];
  // The number of steps of a loop never matters to a warning.
  if (stage[term] == ir::Stage::run && (node.region == ir::top || node.op == Op::tally)) {
    totals.add_known(key, now[term]);
  } else {
    totals.add(key, now[term]);
  }
  return none;
}

void Primal::end_body(LoopId loop) {
  if (auto& forward = tangents[loop]) forward->emit(out, now);
}

bool Primal::defers_effects(LoopId loop) const {
  return strategy[loop] == Strategy::replay && stage[in.loops[loop].node] == ir::Stage::sample;
}

bool Primal::is_worth_taping(const Node& node) const {
  if (node.length != 1)
    return has(node.op, trait::costly) && node.length <= costs_.longest_tape / in.loops[node.region].count;
  if (node.op == Op::noise || node.op == Op::sobol || node.op == Op::result || node.op == Op::search) return true;
  const bool is_look_up = node.op == Op::load && node[1] != in.loops[node.region].index;
  return costs_.tape_functions && (is_look_up || has(node.op, trait::costly));
}

void Primal::open_revisit(LoopId id, bool with_effects) {
  const ir::Loop& loop = in.loops[id];
  const Id first_copy = now[loop.node];
  const bool taped = strategy[id] == Strategy::tape;
  const Id trips = loop.running == none ? none : out.make(Op::trips, {first_copy});
  Id step = out.open_loop(loop.count, trips);
  if (taped) {
    const Id last = out.make(Op::int_sub, {trips == none ? out.integer(loop.count) : trips, out.integer(1)});
    step = out.make(Op::int_sub, {last, step});
  }
  now[loop.index] = step;
  for (const Id c : loop.carried) {
    // No derivative reads the value of a running sum, so any value will do.
    if (live[c]) now[c] = taped && !is_sum[c] ? recall(now[c], first_copy, step) : now[in[c][0]];
  }
  const bool outer = std::exchange(with_effects_, with_effects && defers_effects(id));
  for (const Id x : loop.body) {
    out.place = in[x].place;
    if (live[x]) now[x] = taped && is_worth_taping(in[x]) ? recall(now[x], first_copy, step) : rewrite(x);
  }
  with_effects_ = outer;
}

}  // namespace montegrad::passes
