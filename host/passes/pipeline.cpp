#include "host/passes/pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "host/passes/autodiff/corners.hpp"
#include "host/passes/autodiff/forward.hpp"
#include "host/passes/checks/checks.hpp"
#include "host/passes/estimators/estimators.hpp"
#include "host/passes/logs/logs.hpp"
#include "host/passes/optimise/optimise.hpp"
#include "host/passes/sampling/sampling.hpp"
#include "host/passes/settle_jumps.hpp"

namespace montegrad::passes {
namespace {

using Kind = BaselineSpec::Kind;

bool is_scored_against_a_guess(const ir::DrawInfo& draw, const BaselineSpec& baseline) {
  return draw.chosen == Estimator::score && !draw.has_own_term && (draw.has_critic || baseline.kind == Kind::constant);
}

/// A guess is at the costs as the user wrote them, with any terms that the draw does not affect.
bool may_split_costs(const Graph& graph, const BaselineSpec& baseline) {
  return std::ranges::none_of(graph.symbols->draws,
                              [&](const ir::DrawInfo& draw) { return is_scored_against_a_guess(draw, baseline); });
}

/// Under enumeration a scored draw is credited once for each combination, so one guess at its costs fits none.
void check_baselines_under_enumeration(const PreparedGraph& model) {
  for (const ir::DrawInfo& draw : model.graph.symbols->draws) {
    if (!is_scored_against_a_guess(draw, model.baseline)) continue;
    throw Error(
        fmt::format("{}: {}: this scored draw has a constant or traced baseline; beside an enumerated draw its "
                    "costs are split by outcome, and no one value fits them. Use Baseline::leave_one_out.",
                    draw.place.text(), draw.distribution));
  }
}

class EffectFilter : public ir::Rewriter {
 public:
  EffectFilter(const Graph& graph, bool keep_writes) : Rewriter(graph), keep_writes_(keep_writes) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    // The draws alone need no gradient.
    if (keep_writes_ && node.op == Op::checked &&
        in.symbols->checks[node.check()].kind == ir::CheckInfo::Kind::if_moved)
      return now[node[0]];
    return ir::is_effect(in[id].op) && (in[id].op == Op::write) != keep_writes_ ? none : copy(id);
  }
  bool keep_writes_;
};

/// Returns a function that makes a pass's result the new `graph`.
auto stepper(Graph& graph, const Watcher& watch) {
  return [&](std::string_view pass, Graph result) {
    graph = std::move(result);
    if (watch) watch(pass, graph);
  };
}

void note_unfitted_critics(PreparedGraph& model) {
  if (std::ranges::count(model.critic_inputs, 1) > 0) return;
  for (const ir::DrawInfo& draw : model.graph.symbols->draws) {
    if (!draw.has_critic || !draw.fit_critic) continue;
    model.notes.push_back(
        fmt::format("The baseline at {} is not fitted: it has no parameter that the objective does not also use.",
                    draw.place.text()));
  }
}

void prepare_settled(PreparedGraph& model, const Watcher& watch) {
  Graph& graph = model.graph;
  const BaselineSpec& baseline = model.baseline;
  const auto step = stepper(model.graph, watch);
  if (std::ranges::count(graph.nodes, Op::contrast, &Node::op) > 0)
    step("add_contrasts", add_contrasts(may_split_costs(graph, baseline) ? split_costs(graph) : graph));
  step("place_checks", place_checks(graph));
  const std::vector<Place> logs_of_inputs = find_logs_of_inputs(graph);
  step("keep_exact_logs", keep_exact_logs(std::exchange(graph, {})));
  step("watch_clamped_draws", watch_clamped_draws(std::exchange(graph, {})));
  step("watch_moved_zeros", watch_moved_zeros(std::exchange(graph, {}), logs_of_inputs));
  if (std::ranges::count(model.draws, Estimator::enumerate, &DrawReport::estimator) > 0) {
    check_baselines_under_enumeration(model);
    step("enumerate_draws", enumerate_draws(split_costs(graph)));
  }
  if (baseline.sampling == Sampling::antithetic) step("pair_antithetically", pair_antithetically(graph));
  if (baseline.sampling == Sampling::sobol) {
    step("count_crossings", count_crossings(graph));
    const bool needs_partners = (baseline.kind == Kind::leave_one_out && has_scores(graph)) ||
                                std::ranges::count(graph.nodes, Op::group_sum, &Node::op) > 0;
    step("use_sobol_points", use_sobol_points(graph, needs_partners, model.notes));
  }
  if (baseline.kind == Kind::moving_average) lay_out_averages(graph, model.baseline);
}

}  // namespace

PreparedGraph prepare(const Graph& trace, Estimator estimator, Jumps jumps, const BaselineSpec& baseline,
                      const Watcher& watch) {
  // Not in the initialiser: if that throws, g++ 12 destroys a defaulted member twice.
  PreparedGraph model{.baseline = baseline};
  settle_jumps(trace, estimator, jumps, model, watch);
  note_unfitted_critics(model);
  prepare_settled(model, watch);
  return model;
}

PreparedGraph prepare_along(const Graph& trace, const Step& step, Estimator estimator, const BaselineSpec& baseline) {
  PreparedGraph model{.baseline = baseline};
  settle_second_order(trace, step, estimator, model);
  prepare_settled(model, {});
  return model;
}

PreparedGraph half_of(const PreparedGraph& model, bool writes_draws) {
  PreparedGraph half = model;
  half.graph = EffectFilter(model.graph, writes_draws).run();
  return half;
}

Graph without_checks(const Graph& prepared) { return lower_checks(prepared); }

Differentiated lower(const PreparedGraph& model, const Tuning& tuning, const Watcher& watch) {
  Graph graph;
  const auto step = stepper(graph, watch);
  step("lower_checks", lower_checks(model.graph));
  step("guard_roots", guard_roots(std::exchange(graph, {})));
  step("break_ties", break_ties(std::exchange(graph, {})));
  if (tuning.roll_rows) step("roll_rows", roll_rows(std::exchange(graph, {})));
  const bool is_forward = model.forward_weights != none;
  // In forward mode, every tangent would replay a loop that held a cost.
  if (may_split_costs(graph, model.baseline) && (!is_forward || has_scores(graph)))
    step("split_costs", split_costs(graph));
  step("assign_credit", assign_credit(graph));
  if (is_forward)
    step("differentiate_forward",
         differentiate_forward(graph, model.forward_weights, model.forward_inputs, model.baseline));
  if (tuning.block_rows) step("block_row_loops", block_row_loops(graph));
  Differentiated result = differentiate(graph, model.baseline, tuning.loops);
  step("differentiate", std::move(result.graph));
  if (largest_matrix(graph) > 0) step("expand_matrices", expand_matrices(graph, tuning.least_whole_matrix));
  if (tuning.split_recurrences) step("split_recurrences", split_recurrences(std::exchange(graph, {})));
  if (tuning.for_strands) step("carry_totals", carry_totals(std::exchange(graph, {})));
  step("fuse_products", fuse_products(graph));
  if (tuning.split_long_sums) step("split_long_sums", split_long_sums(std::exchange(graph, {})));
  if (tuning.for_strands) step("gather_cheap_work", gather_cheap_work(std::exchange(graph, {})));
  result.graph = std::move(graph);
  return result;
}

}  // namespace montegrad::passes
