// A probability underflows, or rounds to 1, long before its log is in any trouble:
//
//   log(n * (1 - sigmoid(20))) = -inf in float32,  where  log(n) - softplus(20)  is fine.
//
// So 1 - x is built without the subtraction where a log or a quotient would magnify its error (complements.hpp), and
// each log is taken from the parts of its operand (scaled.hpp). A loop whose state is made from held draws carries
// those parts beside it.
#include <algorithm>
#include <map>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/logs/complements.hpp"
#include "host/passes/logs/logs.hpp"

namespace montegrad::passes {
namespace {

bool is_logarithm(const Node& node) { return node.op == Op::log || node.op == Op::log1p; }

Flags find_magnified(const Graph& g) {
  Flags magnified(g.size());
  for (const Node& node : g.nodes) {
    if (is_logarithm(node) || node.op == Op::div) magnified[node.operands.back()] = 1;
  }
  return ir::find_upstream(
      g, [&](Id id) { return magnified[id]; },
      [](const Node& node, std::size_t k) {
        return node.op == Op::min || node.op == Op::max ||
               (ScaledForms::passes_through(node, k) && !has(node.op, trait::of_loop));
      });
}

Flags find_held_state(const Graph& g) {
  Flags held = ir::find_downstream(
      g, [&](Id id) { return g[id].op == Op::has_logs; },
      [](const Node& node, std::size_t k) { return ScaledForms::passes_through(node, k); });
  const Flags logged = ir::find_upstream(
      g, [&](Id id) { return g[id].op == Op::log; },
      [](const Node& node, std::size_t k) { return node.op == Op::log || ScaledForms::passes_through(node, k); });
  for (Id id = 0; id < g.size(); ++id) held[id] = held[id] && logged[id] && g[id].op == Op::carried;
  return held;
}

class LogKeeper : public ir::Rewriter {
 public:
  explicit LogKeeper(const Graph& graph)
      : Rewriter(graph), magnified_(find_magnified(graph)), held_state_(find_held_state(graph)) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    switch (node.op) {
      case Op::has_logs: return declare(node.as<ir::HasLogs>());
      case Op::log: return forms_.log_of(now[node[0]]);
      case Op::log1p: return log1p_of(now[node[0]]);
      case Op::add:
      case Op::sub: {
        const Id exact = magnified_[id] ? without_cancelling(node) : none;
        return exact != none ? out.expand(exact, node.length) : copy(id);
      }
      case Op::result:
        if (const auto found = carried_.find(node[0]); found != carried_.end())
          forms_.declare(copy(id), {out.result(found->second.log), out.result(found->second.rest), true});
        return magnified_[id] ? outside_its_loop(node, copy(id)) : copy(id);
      default: return copy(id);
    }
  }

  Id declare(const ir::HasLogs& mark) {
    const auto known = [&](Id log) { return log == mark.value ? none : now[log]; };
    const Id x = now[mark.value];
    if (known(mark.of_value) != none) forms_.declare(x, {.log = now[mark.of_value], .is_held = true});
    complements_.declare(x, known(mark.of_one_minus), known(mark.of_one_plus));
    return x;
  }

  /// For 1 + x, 1 - x and c + c * x.
  Id without_cancelling(const Node& sum) {
    const int k = sum.op == Op::add && in[sum[1]].op == Op::constant ? 1 : 0;
    const Id c = now[sum[k]];
    if (out[c].op != Op::constant) return sum.op == Op::sub ? between_probabilities(c, now[sum[1]]) : none;
    Id x = now[sum[1 - k]];
    if (out[c].value != 1) {
      if (out[x].op != Op::mul || (out[x][0] != c && out[x][1] != c)) return none;
      x = out[x][out[x][0] == c ? 1 : 0];
    }
    const Id exact = complements_.find(x, sum.op == Op::add ? 1 : -1);
    return exact == none ? none : out.mul(c, exact);
  }

  /// a - b, taken from the other end where both are close to 1.
  Id between_probabilities(Id a, Id b) {
    const Id past_a = complements_.find(a, -1);
    const Id past_b = past_a == none ? none : complements_.find(b, -1);
    if (past_b == none) return none;
    const Id is_high = out.make(Op::less, {out.make(Op::abs, {past_b}), b});
    const Id larger = out.select(is_high, past_b, a);
    return out.sub(larger, out.select(is_high, past_a, b));
  }

  /// The function that a `tabulate` applies last, if a log can see through it.
  Id last_of_table(Id carried) const {
    const Node& next = in[in[carried][1]];
    const Id f = next.op == Op::scatter_add && next[0] == carried ? next[2] : none;
    return f != none && (absorbs_infinity(in[f]) || in[f].op == Op::tanh) ? f : none;
  }

  /// tabulate(sigmoid(x(i))) becomes sigmoid(tabulate(x(i))).
  Id outside_its_loop(const Node& result, Id as_written) {
    const auto found = arguments_.find(result[0]);
    return found == arguments_.end() ? as_written : out.make(in[last_of_table(result[0])].op, {out.result(found->second)});
  }

  Id log1p_of(Id x) {
    const Id sum = complements_.find(x, 1);
    if (sum == none) {
      const Scaled form = forms_.of(x);
      return form.rest == none ? out.expand(out.make(Op::softplus, {form.log}), out[x].length)
                               : out.make(Op::log1p, {x});
    }
    Id bare = sum;
    while (ir::is_mark(out[bare].op) || out[bare].op == Op::load) bare = out[bare][0];
    const Scaled form = forms_.of(sum);
    const bool is_exact_near_one = form.is_held || out[bare].op == Op::sigmoid || out[bare].op == Op::exp;
    const Id log = forms_.log_of(sum);
    if (is_exact_near_one) return log;
    const Id is_far = out.make(Op::less, {x, out.constant(-0.5)});
    return out.select(is_far, log, out.make(Op::log1p, {x}));
  }

  void begin_body(LoopId loop) override {
    for (const Id c : in.loops[loop].carried) {
      if (live[c] && !held_state_[c] && last_of_table(c) != none) arguments_[c] = out.carry(now[in[c][0]]);
      if (!live[c] || !held_state_[c]) continue;
      const Scaled first = forms_.in_full(now[in[c][0]]);
      forms_.declare(now[c], carried_[c] = {out.carry(first.log), out.carry(first.rest), true});
    }
  }

  void end_body(LoopId loop) override {
    for (const Id c : in.loops[loop].carried) {
      if (const auto found = arguments_.find(c); found != arguments_.end()) {
        const Node& next = in[in[c][1]];
        out.set_next(found->second, out.remake(next, {found->second, now[next[1]], now[in[next[2]][0]]}));
      }
      if (!live[c] || !held_state_[c]) continue;
      const Scaled next = forms_.in_full(now[in[c][1]]);
      out.set_next(carried_[c].log, next.log);
      out.set_next(carried_[c].rest, next.rest);
    }
  }

  Flags magnified_, held_state_;
  ScaledForms forms_{out};
  Complements complements_{out, forms_};
  std::map<Id, Scaled> carried_;
  std::map<Id, Id> arguments_;  // of each table's last function
};

}  // namespace

Graph keep_exact_logs(Graph graph) {
  const auto matters = [](const Node& n) { return is_logarithm(n) || n.op == Op::div || n.op == Op::has_logs; };
  return std::ranges::any_of(graph.nodes, matters) ? LogKeeper(graph).run() : std::move(graph);
}

}  // namespace montegrad::passes
