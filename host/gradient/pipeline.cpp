#include "host/gradient/pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/gradient/choose.hpp"
#include "host/gradient/passes.hpp"
#include "host/ir/fuse.hpp"

namespace montegrad::gradient {
namespace {

using Kind = BaselineSpec::Kind;

bool is_scored_against_a_guess(const ir::DrawInfo& draw, const BaselineSpec& baseline) {
  return draw.chosen == Estimator::score && (draw.has_critic || baseline.kind == Kind::constant);
}

/// Under enumeration a scored draw is credited once for each combination, so one guess at its costs fits none.
void check_baselines_under_enumeration(const Graph& trace, const Analysed& model) {
  for (const ir::DrawInfo& draw : trace.symbols->draws) {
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
    return ir::is_effect(in[id].op) && (in[id].op == Op::write) != keep_writes_ ? none : copy(id);
  }
  bool keep_writes_;
};

}  // namespace

Analysed analyse(const Graph& trace, const BaselineSpec& baseline) {
  // Not in the initialiser: if that throws, g++ 12 destroys a defaulted member twice.
  Analysed model{.baseline = baseline};
  model.draws = choose_estimators(trace);
  model.critic_inputs = find_critic_inputs(trace);
  const bool any_is_fitted = std::ranges::count(model.critic_inputs, 1) > 0;
  for (const ir::DrawInfo& draw : trace.symbols->draws) {
    if (!draw.has_critic || !draw.fit_critic || any_is_fitted) continue;
    model.notes.push_back(
        fmt::format("The baseline at {} is not fitted: it has no parameter that the objective does not also use.",
                    draw.place.text()));
  }
  check_path_derivatives(trace);
  const auto any_draw_is = [&](Estimator estimator) {
    return std::ranges::find(model.draws, estimator, &DrawReport::estimator) != model.draws.end();
  };
  model.graph = watch_moved_zeros(watch_held_draws(place_checks(trace)));
  if (any_draw_is(Estimator::enumerate)) {
    check_baselines_under_enumeration(trace, model);
    model.graph = enumerate_draws(model.graph);
  }
  if (baseline.sampling == Sampling::antithetic) model.graph = pair_antithetically(model.graph);
  if (baseline.sampling == Sampling::sobol) {
    const bool needs_partners = baseline.kind == Kind::leave_one_out && has_scores(model.graph);
    model.graph = use_sobol_points(model.graph, needs_partners, model.notes);
  }
  return model;
}

Analysed half_of(const Analysed& model, bool writes_draws) {
  Analysed half = model;
  half.graph = EffectFilter(model.graph, writes_draws).run();
  return half;
}

Differentiated lower(const Analysed& model, const Tuning& tuning) {
  Graph graph = model.graph;
  graph.symbols = std::make_shared<ir::Symbols>(*graph.symbols);
  graph = lower_checks(graph);
  // A guess is at the costs as the user wrote them, with any terms that the draw does not affect.
  const auto has_guess = [&](const ir::DrawInfo& draw) { return is_scored_against_a_guess(draw, model.baseline); };
  if (std::ranges::none_of(graph.symbols->draws, has_guess)) graph = split_costs(graph);
  graph = assign_credit(graph);
  if (tuning.block_rows) graph = block_row_loops(graph);
  Differentiated result = differentiate(graph, model.baseline, tuning.loops);
  result.graph = ir::fuse_products(result.graph);
  if (tuning.split_long_sums) result.graph = split_long_sums(std::move(result.graph));
  return result;
}

}  // namespace montegrad::gradient
