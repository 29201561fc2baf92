// Breaks costs into terms:
//
//   cost(a + k * (b - c))    ->  cost(a), cost(k * b), cost(-k * c)
//   cost(sum over i of t_i)  ->  cost(t_i), inside the loop
//
// Smaller costs depend on fewer draws, so each scored draw is credited with less. And a sum that has become a cost
// inside its loop has a known adjoint, so its value and gradient take one pass, with no tape.
#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

/// A node that is added to an objective, after each wrapper from last to first has been applied to it.
struct Term {
  struct Wrapper {
    Op op;  // mul or div by a value from Stage::run, or select on a loop's running flag
    Id other;
    ir::Attribute attribute{};
  };
  Id node = none;
  int objective = 0;
  bool negative = false;
  std::vector<Wrapper> wrappers;
  bool only_support = false;  // stands for the node's -inf, or else 0

  Term on(Id inner, bool flip = false) const { return {inner, objective, negative != flip, wrappers}; }
  Term on(Id inner, Wrapper wrapper) const {
    Term term = on(inner);
    term.wrappers.push_back(wrapper);
    return term;
  }
};

class CostSplitter : public ir::Rewriter {
 public:
  explicit CostSplitter(const Graph& graph)
      : Rewriter(graph), uses_(ir::count_uses(graph, live)), terms_(graph.loops.size()) {
    for (const Node& node : in.nodes) {
      if (node.op == Op::cost) distribute({.node = node[0], .objective = node.objective()}, node.region);
    }
  }

 private:
  bool can_open(Id id, LoopId region) const {
    return uses_[id] == 1 && stage[id] == ir::Stage::sample && in[id].region == region;
  }
  bool is_running_flag(Id id) const { return in.loops[in[id].region].running == id; }

  std::vector<Term> leaves(const Term& root, LoopId region) const {
    constexpr std::size_t max_wrappers = 6;  // each is repeated on every leaf below it
    std::vector<Term> found;
    for (std::vector<Term> open{root}; !open.empty();) {
      const Term term = std::move(open.back());
      open.pop_back();
      const Node& n = in[term.node];
      const Op op = can_open(term.node, region) && term.wrappers.size() < max_wrappers ? n.op : Op::constant;
      const auto is_hoisted = [&](int k) { return stage[n[k]] == ir::Stage::run; };
      if (op == Op::add || op == Op::sub) {
        open.push_back(term.on(n[1], op == Op::sub));
        open.push_back(term.on(n[0]));
      } else if (op == Op::neg) {
        open.push_back(term.on(n[0], true));
      } else if ((op == Op::mul || op == Op::div) && is_hoisted(1)) {
        open.push_back(term.on(n[0], {op, n[1]}));
      } else if ((op == Op::mul && is_hoisted(0)) ||
                 (op == Op::select && is_running_flag(n[0]) && in.is_constant(n[2], 0))) {
        open.push_back(term.on(n[1], {op, n[0], n.attribute}));
      } else if (op == Op::select && n.seam() == ir::Seam::support && in[n[0]].is_same_in_all_samples() &&
                 in[n[2]].op == Op::constant && !term.only_support) {
        // Data outside a support is an error in every sample, so the density itself needs no mask.
        open.push_back(term.on(n[1]));
        found.push_back(term);
        found.back().only_support = true;
      } else {
        found.push_back(term);
      }
    }
    return found;
  }

  void distribute(const Term& root, LoopId region) {
    for (const Term& term : leaves(root, region)) {
      const bool is_result = in[term.node].op == Op::result && can_open(term.node, region);
      if (!is_result || !move_into_loop(term, region)) terms_[region].push_back(term);
    }
  }

  /// If the loop's next value is its carried value plus other terms, makes those terms costs of the loop.
  bool move_into_loop(const Term& result, LoopId region) {
    const Id carried = in[result.node][0];
    const LoopId loop = in[carried].region;
    Term step = result.on(in[carried][1]);
    if (const Node& next = in[step.node];
        next.op == Op::select && next[0] == in.loops[loop].running && next[2] == carried) {
      step = result.on(next[1], {Op::select, next[0], next.attribute});
    }
    std::vector<Term> terms = leaves(step, loop);
    const auto own = std::ranges::find_if(terms, [&](const Term& term) {
      return term.node == carried && term.negative == step.negative && term.wrappers.size() == step.wrappers.size();
    });
    if (own == terms.end()) return false;
    terms.erase(own);
    for (const Term& term : terms) distribute(term, loop);
    distribute(result.on(in[carried][0]), region);
    return true;
  }

  void emit(LoopId region) {
    for (const Term& term : terms_[region]) {
      if (in.is_constant(term.node, 0)) continue;
      const Node& node = in[term.node];
      Id cost = term.only_support ? out.select(now[node[0]], out.constant(0), now[node[2]]) : now[term.node];
      if (term.negative) cost = out.neg(cost);
      for (auto w = term.wrappers.rbegin(); w != term.wrappers.rend(); ++w) {
        cost = w->op == Op::select ? out.make(w->op, {now[w->other], cost, out.constant(0)}, w->attribute)
                                   : out.make(w->op, {cost, now[w->other]});
      }
      const Node last = out[cost];
      const ir::Loop& loop = out.graph().loops[out.current_loop()];
      const bool visits_a_table = region != ir::top && last.op == Op::load && last[1] == loop.index &&
                                  last.stride() == 1 && out[last[0]].is_fixed() && out[last[0]].length == loop.count &&
                                  in.loops[region].running == none;
      if (visits_a_table) {
        after_loop_.emplace_back(out.sum(last[0]), term.objective);
      } else {
        out.make(Op::cost, {cost}, with::objective(term.objective));
      }
    }
  }

  Id rewrite(Id id) override { return in[id].op == Op::cost ? none : copy(id); }
  void end_body(LoopId loop) override { emit(loop); }
  void after_loop(LoopId /*loop*/) override {
    for (const auto& [cost, objective] : std::exchange(after_loop_, {}))
      out.make(Op::cost, {cost}, with::objective(objective));
  }
  void finish() override { emit(ir::top); }

  std::vector<int> uses_;
  std::vector<std::pair<Id, int>> after_loop_;  // sums of whole tables, with their objectives
  std::vector<std::vector<Term>> terms_;        // by region
};

}  // namespace

Graph split_costs(const Graph& graph) { return CostSplitter(graph).run(); }

}  // namespace montegrad::passes
