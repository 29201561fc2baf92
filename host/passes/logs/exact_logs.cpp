// A probability underflows, or rounds to 1, long before its log is in any trouble:
//
//   log(n * (1 - sigmoid(20))) = -inf in float32,  where  log(n) - softplus(20)  is fine.
//
// So 1 - x is built without the subtraction where a log or a quotient would magnify its error (complements.hpp), and
// each log is taken from the parts of its operand (scaled.hpp). A loop whose state is made from held draws carries
// those parts beside it.
#include <algorithm>
#include <array>
#include <map>

#include "host/ir/rewriter.hpp"
#include "host/passes/logs/complements.hpp"
#include "host/passes/logs/logs.hpp"

namespace montegrad::passes {
namespace {

Flags find_magnified(const Graph& g) {
  Flags magnified(g.size());
  for (const Node& node : g.nodes) {
    if (is_logarithm(node) || node.op == Op::div) magnified[node.operands.back()] = 1;
  }
  return ir::find_upstream(
      g, [&](Id id) { return magnified[id]; },
      [](const Node& node, std::size_t k) {
        return node.op == Op::min || node.op == Op::max || ScaledForms::passes_through(node, k);
      });
}

Flags find_held_state(const Graph& g) {
  Flags held = ir::find_downstream(g, [&](Id id) { return g[id].op == Op::has_logs; }, ScaledForms::passes_through);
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
        return exact != none ? in_place_of(id, out.expand(exact, node.length)) : copy(id);
      }
      case Op::result:
        if (const auto found = carried_.find(node[0]); found != carried_.end())
          forms_.declare(copy(id), {out.result(found->second.log), out.result(found->second.rest), true});
        if (const auto found = tables_.find(node[0]); found != tables_.end()) declare(copy(id), found->second);
        return copy(id);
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

  /// A sum of parts can round to above 1, so it stands in only where it is small.
  Id in_place_of(Id id, Id exact) {
    if (out[exact].op != Op::add || in[id].op != Op::sub) return exact;
    const Id value = out.select(out.make(Op::less, {exact, out.constant(0.5)}), exact, copy(id));
    if (const Scaled form = forms_.of(exact); form.log != none) forms_.declare(value, form);
    if (in.is_constant(in[id][0], 1)) complements_.declare_one_minus(value, now[in[id][1]]);
    return value;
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

  /// A `tabulate` fills a table for each part of its elements and of their complements. Most are never read.
  struct Table {
    std::array<Id, 5> parts{};
    bool has_logs = false, has_complements = false;
  };

  bool is_table(Id carried) const {
    const Node& next = in[in[carried][1]];
    return live[carried] && magnified_[carried] && !held_state_[carried] && next.op == Op::scatter_add &&
           next[0] == carried;
  }

  void fill(Table& table, const Node& next) {
    const Id x = now[next[2]];
    const Id exact = complements_.find(x, -1);
    table.has_logs = forms_.of(x).log != none;
    table.has_complements = exact != none;
    const Id complement = exact != none ? exact : x;
    const Scaled own = forms_.in_full(x), other = forms_.in_full(complement);
    for (int k = 0; const Id part : {own.log, own.rest, other.log, other.rest, complement}) {
      const Id filled = table.parts.at(k++);
      out.set_next(filled, out.remake(next, {filled, now[next[1]], part}));
    }
  }

  void declare(Id result, const Table& table) {
    const auto part = [&](int k) { return out.result(table.parts.at(k)); };
    if (table.has_logs) forms_.declare(result, {part(0), part(1)});
    if (!table.has_complements) return;
    forms_.declare(part(4), {part(2), part(3)});
    complements_.declare_one_minus(result, part(4));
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
      if (is_table(c)) std::ranges::generate(tables_[c].parts, [&] { return out.carry(now[in[c][0]]); });
      if (!live[c] || !held_state_[c]) continue;
      const Scaled first = forms_.in_full(now[in[c][0]]);
      forms_.declare(now[c], carried_[c] = {out.carry(first.log), out.carry(first.rest), true});
    }
  }

  void end_body(LoopId loop) override {
    for (const Id c : in.loops[loop].carried) {
      if (is_table(c)) fill(tables_[c], in[in[c][1]]);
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
  std::map<Id, Table> tables_;
};

}  // namespace

Graph keep_exact_logs(Graph graph) {
  const auto matters = [](const Node& n) { return is_logarithm(n) || n.op == Op::div || n.op == Op::has_logs; };
  return std::ranges::any_of(graph.nodes, matters) ? LogKeeper(graph).run() : std::move(graph);
}

}  // namespace montegrad::passes
