// The score-function estimator. A scored draw z ~ q adds to the gradient
//
//   (the costs that depend on z - a baseline) * d log q(z) / d theta.
//
// Costs that do not depend on z would add only noise. To build that sum for every draw at once, the pass lets reverse
// mode do it. Each draw leaves a `score` node s = log q(z), and each cost c leaves a `credit`, which is differentiated
// as
//
//   c * (the sum of the s that c depends on),  with c a constant.
//
// The adjoint of s is then the sum of the costs that depend on it. In a loop, a carried value holds the sum of the
// earlier steps' scores, so the adjoint is the cost-to-go and no new loop is needed. Read `rewrite`, then `credit`.
#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/dependence.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

class CreditAssigner : public ir::Rewriter {
 public:
  CreditAssigner(const Graph& graph, bool keeps_draws)
      : Rewriter(graph),
        keeps_draws_(keeps_draws),
        dependence_(graph, find_scored(graph, keeps_draws)),
        scores_(1, std::vector<Id>(dependence_.count, none)) {
    const Flags critics = find_critic_inputs(graph);
    in_critic_ = ir::find_downstream(
        graph, [&](Id id) { return graph[id].op == Op::input && critics[graph[id].input()]; },
        [&](const Node& node, std::size_t k) { return is_differentiable(graph, node, k); });
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (keeps_draws_ && node.op != Op::cost) {
      if (node.op == Op::density) note_log_density(node.as<ir::Density>());
      return copy(id);
    }
    switch (node.op) {
      case Op::draw: return is_scored(node) && node.type == ir::Type::real ? frozen(now[node[0]]) : now[node[0]];
      case Op::frozen_density: return now[node[0]];
      case Op::sub: return subtract(id);
      case Op::density: score(node); return none;
      case Op::cost: credit(node); return copy(id);
      default: return copy(id);
    }
  }

  /// A critic's error must not train whatever computes its features.
  Id operand(Id user, std::size_t k) override {
    const Id x = in[user][k];
    return in_critic_[user] && !in_critic_[x] && is_differentiable(in, in[user], k) ? frozen(now[x]) : now[x];
  }

  bool is_scored(const Node& draw) const { return in.symbols->draws[draw.draw()].chosen == Estimator::score; }
  Id frozen(Id x) { return out[x].op == Op::constant ? x : out.make(Op::stop_gradient, {x}); }

  void score(const Node& node) {
    const auto density = node.as<ir::Density>();
    const int number = dependence_.number[density.draw];
    if (number == none) return;
    const bool fits = in_critic_[density.critic] && in.symbols->draws[node.draw()].fit_critic;
    const Id guess = fits ? now[density.critic] : frozen(now[density.critic]);
    // Any guess is unbiased, and one in an unselected arm need not be finite.
    const Id infinity = out.constant(std::numeric_limits<double>::infinity());
    const Id is_finite = out.make(Op::less, {out.make(Op::abs, {guess}), infinity});
    const Id critic = out.select(is_finite, guess, out.constant(0));
    scores_[0][number] = out.make(Op::score, {now[density.log_density], now[density.mask], critic}, node.attribute);
  }

  /// The checks are yet to be lowered, so it masks a draw with bad arguments itself.
  void note_log_density(const ir::Density& density) {
    const int number = dependence_.number[density.draw];
    if (number == none) return;
    const Id zero = out.constant(0), is_sound = out.make(Op::if_sound, {out.boolean(true), now[density.draw]});
    const Id own = out.make(Op::unchecked, {out.select(is_sound, now[density.log_density], zero)});
    scores_[0][number] = out.select(now[density.mask], own, zero, ir::Seam::jump);
  }

  /// A draw `loc + offset` less `loc` is `offset`. Subtracting would keep only the digits that survived the sum,
  /// and a density, which divides by a small scale, would magnify the loss.
  Id subtract(Id id) {
    const Node& node = in[id];
    const Node& draw = in[node[0]];
    if (in_critic_[id] || draw.op != Op::draw || in[draw[0]].op != Op::add) return copy(id);
    const Node& sum = in[draw[0]];
    const bool is_frozen = in[node[1]].op == Op::stop_gradient;
    const Id loc = is_frozen ? in[node[1]][0] : node[1];
    if (sum[0] != loc && sum[1] != loc) return copy(id);
    const Id offset = out.expand(now[sum[sum[0] == loc ? 1 : 0]], node.length);
    if (!is_scored(draw) && !is_frozen) return offset;
    return is_scored(draw) ? out.make(Op::attach, {frozen(offset), now[node[1]], out.constant(-1)})
                           : out.make(Op::attach, {frozen(offset), now[node[0]], out.constant(1)});
  }

  /// In an unrolled model, cost k may depend on draws 0 to k, and summing those afresh would take quadratic time. So a
  /// run of draws is cut as a Fenwick tree cuts it: 0 to 6 is 0-3, 4-5 and 6. All the costs share those few sums.
  void credit(const Node& cost) {
    for (const DrawRun& run : dependence_.on_draws[cost[0]]) {
      for (int first = run.first; first < run.last;) {
        const int widest = static_cast<int>(std::bit_floor(static_cast<unsigned>(run.last - first)));
        const int width = first == 0 ? widest : std::min(widest, first & -first);
        out.make(Op::credit, {sum_of({run.depth, first, first + width}), now[cost[0]]}, cost.attribute);
        first += width;
      }
    }
  }

  Id sum_of(DrawRun block) {
    if (block.last - block.first == 1) return scores_[block.depth][block.first];
    if (const auto known = sums_.find(block); known != sums_.end()) return known->second;
    const int middle = (block.first + block.last) / 2;
    const Id left = sum_of({block.depth, block.first, middle});
    return sums_[block] = out.add(left, sum_of({block.depth, middle, block.last}));
  }

  void begin_body(LoopId loop) override {
    const DrawRun& draws = dependence_.inside[loop];
    scores_.resize(std::max<std::size_t>(scores_.size(), draws.depth + 1), std::vector<Id>(dependence_.count, none));
    for (int d = draws.first; d < draws.last; ++d) scores_[draws.depth][d] = out.carry(out.constant(0));
  }

  void end_body(LoopId loop) override {
    const DrawRun& draws = dependence_.inside[loop];
    for (int d = draws.first; d < draws.last; ++d) {
      out.set_next(scores_[draws.depth][d], out.add(scores_[draws.depth][d], scores_[0][d]));
    }
  }

  void after_loop(LoopId loop) override {
    const DrawRun& draws = dependence_.inside[loop];
    for (int d = draws.first; d < draws.last; ++d) scores_[0][d] = out.result(scores_[draws.depth][d]);
    if (draws.first < draws.last) sums_.clear();
  }

  bool keeps_draws_;
  Dependence dependence_;
  Flags in_critic_;
  std::vector<std::vector<Id>> scores_;  // by DrawRun::depth, then by draw
  std::map<DrawRun, Id> sums_;
};

}  // namespace

Flags find_critic_inputs(const Graph& graph) {
  const auto feeding = [&](auto is_sink) { return ir::find_upstream(graph, is_sink, ir::every_edge); };
  Flags is_critic(graph.size());
  for (const Node& node : graph.nodes) {
    if (node.op == Op::density && graph.symbols->draws[node.draw()].fit_critic)
      is_critic[node.as<ir::Density>().critic] = 1;
  }
  const Flags in_baseline = feeding([&](Id id) { return is_critic[id]; });
  const Flags in_objective = feeding([&](Id id) { return graph[id].op == Op::cost || graph[id].op == Op::draw; });
  Flags critics(graph.symbols->inputs.size());
  for (Id id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::input) continue;
    critics[graph[id].input()] =
        graph.symbols->inputs[graph[id].input()].is_param && in_baseline[id] && !in_objective[id];
  }
  return critics;
}

bool has_scores(const Graph& graph) { return std::ranges::count(find_scored(graph), 1) > 0; }

Graph assign_credit(const Graph& graph) { return CreditAssigner(graph, false).run(); }
Graph note_credit(const Graph& graph) { return CreditAssigner(graph, true).run(); }

}  // namespace montegrad::passes
