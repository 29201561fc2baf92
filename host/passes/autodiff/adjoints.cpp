// Reverse mode. The adjoint of a node x is d objective / d x, and visiting the nodes from last to first gives
//
//   adjoint(x) = sum over the users y of x of adjoint(y) * dy/dx.
//
// That is linear in the adjoints, so it commutes with the mean over samples. The sweep therefore stops at the values
// that depend on inputs alone, such as exp(log_scale): samples add those adjoints to totals, and each batch's means go
// the rest of the way once.
//
// An adjoint that has passed an unselected arm is an exact 0, and must stay one when it meets an infinite slope there.
// Such adjoints are `masked`, and multiply by guarded_mul.
//
// Read `finish` first. Adjoints are keyed by the nodes of the input graph, and `now` gives their values at the step
// being revisited. primal.hpp says how each loop is revisited.
#include "host/passes/autodiff/adjoints.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "host/ir/matrices.hpp"
#include "host/ir/shapes.hpp"
#include "host/passes/autodiff/partials.hpp"
#include "host/passes/autodiff/triangular.hpp"

namespace montegrad::passes {
namespace {

using ir::Stage;
using Key = Totals::Key;

struct Adjoint {
  Id value = none;
  bool masked = false;  // may be an exact zero that stands for "not selected"
};

class Differentiator : public Primal {
 public:
  Differentiator(const Graph& graph, const BaselineSpec& baseline, const LoopCosts& costs)
      : Primal(graph, costs), baselines_(graph, baseline, out) {}

  Differentiated result() {
    Graph graph = run();
    return {std::move(graph), std::move(outputs_), baselines_.hooks()};
  }

 private:
  void finish() override {
    const std::vector<Id> first_copies = now;
    std::vector<std::vector<Id>> effects(in.symbols->objectives());
    for (Id id = 0; id < in.size(); ++id) {
      if (in[id].op == Op::cost || in[id].op == Op::credit) effects[in[id].objective()].push_back(id);
    }
    adjoint_.resize(in.size());
    of_result_.resize(in.size());
    std::vector<Id> ids(in.size());
    std::iota(ids.begin(), ids.end(), 0);
    for (objective_ = 0; objective_ < in.symbols->objectives(); ++objective_) {
      if (objective_ > 0) ids = upstream_of(effects[objective_]);  // so that many small controls take linear time
      sweep_top_level(ids, Stage::sample);
      flush_hoisted();
      for (const Id id : ids) {
        if (active[id] && stage[id] == Stage::run)
          adjoint_[id] = {totals.mean({Key::Kind::adjoint, objective_, id}), true};
      }
      sweep_top_level(ids, Stage::run);
      publish({Output::Kind::value, objective_}, totals.mean({Key::Kind::value, objective_}));
      for (const Id id : ids) {
        if (in[id].op == Op::input) publish({Output::Kind::gradient, objective_, in[id].input()}, adjoint_[id].value);
        now[id] = first_copies[id];
        adjoint_[id] = of_result_[id] = {};
      }
    }
    for (int tally = 0; tally < std::ssize(out.symbols().tallies); ++tally) {
      publish({Output::Kind::tally, 0, tally}, totals.mean({Key::Kind::tally, 0, tally}));
    }
  }

  void publish(const Output& output, Id value) {
    if (value != none) out.make(Op::output, {value}, with::output(ir::append(outputs_, output)));
  }

  /// In order, and with the whole of each loop.
  std::vector<Id> upstream_of(std::vector<Id> waiting) const {
    std::set<Id> found;
    while (!waiting.empty()) {
      const Id id = waiting.back();
      waiting.pop_back();
      if (!found.insert(id).second) continue;
      waiting.insert(waiting.end(), in[id].operands.begin(), in[id].operands.end());
      if (in[id].region != ir::top) waiting.push_back(in.loops[in[id].region].node);
      if (in[id].op == Op::loop) ir::for_each_in_loop(in, in[id].loop(), [&](Id x) { waiting.push_back(x); });
    }
    return {found.begin(), found.end()};
  }

  void sweep_top_level(const std::vector<Id>& ids, Stage which) {
    sweeping_ = which;
    for (const Id id : ids | std::views::reverse) {
      if (stage[id] == which && in[id].region == ir::top) sweep(id);
    }
  }

  bool is_hoisted(Id id) const { return stage[id] != sweeping_; }
  Key key_of(Id id) const { return {Key::Kind::adjoint, objective_, id}; }
  Id or_zeros(Id value, Id like) { return value != none ? value : out.zeros(in[like].length); }

  void add(Id target, Id value, bool masked) {
    if (!active[target]) return;
    value = in[target].length == 1 ? out.sum(value) : out.expand(value, in[target].length);
    if (is_hoisted(target) && (out[value].op == Op::outer || out[value].is_fixed()))
      return totals.add(key_of(target), value);
    Adjoint& sum = is_hoisted(target) ? hoisted_[target] : adjoint_[target];
    sum = {sum.value == none ? value : out.add(sum.value, value), sum.masked || masked};
  }

  /// Adds to the totals what the region at hand owes to values from the run stage.
  void flush_hoisted() {
    for (const auto& [target, sum] : std::exchange(hoisted_, {})) totals.add(key_of(target), sum.value);
  }

  void sweep(Id id) {
    const Node& node = in[id];
    if (!live[id]) return;
    if (node.op == Op::loop) return sweep_loop(node.loop());
    if (!active[id]) return;
    out.place = node.place;
    if (ir::is_effect(node.op)) {
      if (node.objective() == objective_) add(node[0], node.op == Op::cost ? out.constant(1) : now[node[1]], false);
    } else if (const Adjoint d = adjoint_[id]; d.value == none) {
      return;
    } else if (node.op == Op::result) {
      of_result_[node[0]] = d;
    } else if (node.op == Op::score) {
      sweep_score(node, d.value);
    } else if (ir::is_elementwise(node.op) || node.op == Op::attach) {
      sweep_elementwise(id, d);
    } else {
      sweep_array(id, d);
    }
  }

  void sweep_elementwise(Id id, Adjoint d) {
    const Node& node = in[id];
    const Application f = application_of(in, id, now, active);
    if (node.op == Op::mul && node[0] == node[1]) {
      return add(node[0], scale(out, out.add(d.value, d.value), f.x[0], d.masked), d.masked);
    }
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      if (!active[node[k]] || !is_differentiable(in, node, k)) continue;
      add(node[k], out.expand(chain(out, f, k, d.value, d.masked), node.length),
          d.masked || has(node.op, trait::selects) || node.op == Op::guarded_mul);
    }
  }

  void sweep_array(Id id, Adjoint d) {
    const Node& node = in[id];
    const Id g = d.value;
    const auto per_row = [&](Id row_values) { return out.repeat(row_values, node.width()); };
    const auto row_sums = [&](Id values) { return out.make(Op::row_sum, {values}, node.attribute); };
    switch (node.op) {
      case Op::concat: {
        int offset = 0;
        for (const Id part : node.operands) {
          if (active[part]) add(part, out.load(g, out.integer(offset), 1, in[part].length), true);
          offset += in[part].length;
        }
        return;
      }
      case Op::input: return;
      case Op::load: return sweep_load(node, g);
      case Op::scatter_add:
        add(node[0], g, d.masked);
        return add(node[2], out.load(g, now[node[1]], node.stride(), in[node[2]].length), true);
      case Op::repeat: return add(node[0], row_sums(g), d.masked);
      case Op::row_sum: return add(node[0], per_row(g), d.masked);
      case Op::row_cumsum: return add(node[0], out.make(Op::row_tail_sum, {g}, node.attribute), d.masked);
      case Op::row_max: {
        const Id is_max = out.make(Op::equal, {now[node[0]], per_row(now[id])});
        const Id ties = row_sums(out.select(is_max, out.constant(1), out.constant(0)));
        return add(node[0], out.select(is_max, per_row(out.div(g, ties)), out.constant(0)), true);
      }
      case Op::dot:
        if (node[0] == node[1]) return add(node[0], scale(out, out.add(g, g), now[node[0]], d.masked), d.masked);
        for (const int k : {0, 1}) add(node[k], scale(out, g, now[node[1 - k]], d.masked), d.masked);
        return;
      case Op::matvec: return sweep_matvec(node, d);
      case Op::transpose: return add(node[0], ir::transposed(out, g, node.width()), d.masked);
      case Op::cholesky: return add(node[0], unless_unselected(d, adjoint_of_factored(out, now[id], g)), d.masked);
      case Op::solve: return sweep_solve(id, d);
      case Op::outer: return sweep_outer(node, d);
      default: throw std::logic_error("montegrad has no adjoint for " + std::string(ir::info(node.op).name));
    }
  }

  void sweep_load(const Node& node, Id g) {
    const Id array = node[0];
    if (is_hoisted(array)) {
      return totals.add_at(key_of(array), in[array].length, out.affine(now[node[1]], node.stride(), out.integer(0)), g);
    }
    Adjoint& sum = adjoint_[array];
    sum = {out.make(Op::scatter_add, {or_zeros(sum.value, array), now[node[1]], g}, node.attribute), true};
  }

  Id unless_unselected(Adjoint d, Id values) {
    if (!d.masked) return values;
    const Id zero = out.constant(0);
    return out.select(out.make(Op::equal, {out.sum(out.make(Op::abs, {d.value})), zero}), zero, values);
  }

  void sweep_solve(Id id, Adjoint d) {
    const Node& node = in[id];
    const Id back = ir::solve(out, now[node[0]], d.value, !node.is_transposed());
    add(node[1], unless_unselected(d, back), d.masked);
    if (!active[node[0]]) return;
    const Id to_lower = adjoint_of_lower(out, ir::side_of(in[node[0]]), now[id], back, node.is_transposed());
    add(node[0], unless_unselected(d, to_lower), d.masked);
  }

  void sweep_outer(const Node& node, Adjoint d) {
    for (const int k : {0, 1}) {
      if (!active[node[k]]) continue;
      const Id back = out.make(Op::matvec, {d.value, now[node[1 - k]]}, with::transposed(k == 1));
      add(node[k], unless_unselected(d, back), d.masked);
    }
  }

  void sweep_matvec(const Node& node, Adjoint d) {
    const Id matrix = now[node[0]];
    const auto guard = [&](Id values) { return unless_unselected(d, values); };
    if (active[node[0]]) {
      const Id x = guard(now[node[1]]);
      add(node[0], node.is_transposed() ? out.make(Op::outer, {x, d.value}) : out.make(Op::outer, {d.value, x}),
          d.masked);
    }
    if (!active[node[1]]) return;
    const Id back = out.make(Op::matvec, {matrix, d.value}, with::transposed(!node.is_transposed()));
    const bool is_input =
        in[node[0]].op == Op::input || (in[node[0]].op == Op::load && in[in[node[0]][0]].op == Op::input);
    add(node[1], is_input ? back : guard(back), d.masked);
  }

  void sweep_score(const Node& node, Id credit) {
    const auto score = node.as<ir::Score>();
    const Id mask = now[score.mask];
    const bool masked = !out.graph().is_constant(mask, 1);
    const Baselines::Weight weight = baselines_.weigh(out, now, node, credit, objective_);
    add(score.log_density, weight.score, masked);
    if (objective_ == 0) add(score.critic, out.neg(weight.score), masked);  // of half the critic's squared error
    if (weight.entry == none) return;
    const auto tally = [&](int number, Id value) {
      totals.add_at({Key::Kind::tally, 0, number}, out.symbols().tallies[number].length, weight.entry,
                    out.select(mask, value, out.constant(0)));
    };
    tally(baselines_.hooks().credit_tally, credit);
    tally(baselines_.hooks().count_tally, out.constant(1));
  }

  void sweep_loop(LoopId loop) {
    if (const auto& forward = tangents[loop]) return pull_back(loop, *forward);
    if (strategy[loop] != Strategy::skip) revisit(loop);
  }

  void pull_back(LoopId loop, const LoopTangents& forward) {
    for (std::size_t k = 0; k < forward.inputs().size(); ++k) {
      const Id input = forward.inputs()[k];
      if (const Id slope = forward.of_costs(out, objective_, k); slope != none) add(input, slope, true);
      for (const Id c : in.loops[loop].carried) {
        const Id slope = forward.of_result(out, c, k);
        const Id d = of_result_[c].value;
        if (slope == none || d == none) continue;
        // Either factor may be a zero that stands for "not selected".
        const Id zero = out.constant(0);
        add(input, out.select(out.make(Op::equal, {slope, zero}), zero, scale(out, d, slope, true)), true);
      }
    }
  }

  /// The values from outside a loop, but of the same stage, that its steps pass adjoints to.
  std::set<Id> captured_by(LoopId loop) const {
    std::set<Id> captured;
    ir::for_each_in_loop(in, loop, [&](Id id) {
      const Node& node = in[id];
      const bool is_own_state = node.op == Op::carried && node.region == loop;
      for (std::size_t k = is_own_state ? 1 : 0; active[id] && k < node.operands.size(); ++k) {
        const Id x = node[k];
        if (active[x] && !is_hoisted(x) && !in.encloses(loop, in[x].region)) captured.insert(x);
      }
    });
    return captured;
  }

  void revisit(LoopId id) {
    const ir::Loop& loop = in.loops[id];
    const auto outer_hoisted = std::exchange(hoisted_, {});
    struct Running {
      Id of;  // a node of the input graph
      Id carried;
    };
    std::vector<Running> outer;
    std::vector<Running> state;
    for (const Id x : captured_by(id)) outer.push_back({x, or_zeros(adjoint_[x].value, x)});
    for (const Id c : loop.carried) {
      if (active[c] && !is_sum[c]) state.push_back({c, or_zeros(of_result_[c].value, c)});
    }

    open_revisit(id, objective_ == 0);
    for (Running& x : outer) adjoint_[x.of].value = x.carried = out.carry(x.carried);
    for (Running& c : state) add(in[c.of][1], c.carried = out.carry(c.carried), true);
    for (const Id c : loop.carried) {
      if (is_sum[c] && of_result_[c].value != none) add(in[c][1], of_result_[c].value, of_result_[c].masked);
    }
    for (const Id x : loop.body | std::views::reverse) sweep(x);
    flush_hoisted();
    for (const Running& x : outer) out.set_next(x.carried, adjoint_[x.of].value);
    for (const Running& c : state) out.set_next(c.carried, or_zeros(adjoint_[c.of].value, c.of));
    out.close_loop();

    hoisted_ = outer_hoisted;
    for (const Running& x : outer) adjoint_[x.of].value = out.result(x.carried);
    for (const Running& c : state) of_result_[c.of] = {out.result(c.carried), true};
    for (const Id c : loop.carried) {
      if (of_result_[c].value != none) add(in[c][0], of_result_[c].value, of_result_[c].masked);
    }
  }

  Baselines baselines_;
  int objective_ = 0;
  Stage sweeping_ = Stage::sample;
  std::vector<Adjoint> adjoint_;
  std::vector<Adjoint> of_result_;  // by carried value
  std::map<Id, Adjoint> hoisted_;
  std::vector<Output> outputs_;
};

}  // namespace

Differentiated differentiate(const Graph& graph, const BaselineSpec& baseline, const LoopCosts& costs) {
  return Differentiator(graph, baseline, costs).result();
}

}  // namespace montegrad::passes
