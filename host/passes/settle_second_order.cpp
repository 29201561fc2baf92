// The first-order estimator is written out as a model, and that model's jumps are then settled in their turn. Its
// tangents read the noise of pathwise draws, so no draw may change its estimator the second time. If a jump is left
// with no term, the whole is tried again with more draws scored.
#include <fmt/core.h>

#include <algorithm>

#include "host/passes/settle_jumps.hpp"

namespace montegrad::passes {
namespace {

template <class Edit>
Graph with_draws(Graph graph, Edit edit) {
  const auto symbols = std::make_shared<ir::Symbols>(*graph.symbols);
  edit(symbols->draws);
  graph.symbols = symbols;
  return graph;
}

Graph with_all_scored(const Graph& graph) {
  const Flags parametric = ir::find_downstream(graph, [&](Id id) { return is_parameter(graph, id); }, is_data_edge);
  return with_draws(graph, [&](std::vector<ir::DrawInfo>& draws) {
    for (const Node& node : graph.nodes) {
      if (node.op != Op::density || draws[node.draw()].requested != Estimator::automatic) continue;
      const auto density = node.as<ir::Density>();
      if (!parametric[density.low] && !parametric[density.high]) draws[node.draw()].requested = Estimator::score;
    }
  });
}

WithTerms second_terms(const Graph& tangent) {
  WithTerms tried;
  try {
    try_terms(split_costs(tangent), Estimator::automatic, {.is_second_order = true}, tried);
  } catch (const MovedJump&) {
    if (tried.plan.unsolved.empty()) throw;
    const auto& [jump, reason] = *tried.plan.unsolved.begin();
    throw MovedJump(fmt::format(
        "{}: second derivatives were asked for, but a parameter moves a jump in the slope here, which can have no "
        "boundary term, since {}. Use a smooth function, such as softplus for max, or move the parameter into the "
        "arguments of a distribution.",
        tried.chosen[jump].place.text(), reason));
  }
  return tried;
}

void attempt(const Graph& graph, const Step& step, Estimator estimator, bool adds_terms, PreparedGraph& model) {
  WithTerms first;
  if (adds_terms) {
    try_terms(graph, estimator, {.is_second_order = true, .are_live = true}, first);
  } else {
    first.terms.graph = std::make_unique<Graph>(choose_estimators(graph, estimator, first.draws, first.plan));
  }
  const Graph credited = with_draws(note_credit(*first.terms.graph), [](std::vector<ir::DrawInfo>& draws) {
    for (ir::DrawInfo& draw : draws) draw.requested = draw.chosen;
  });
  WithTerms second = second_terms(differentiate_along(credited, step, std::nullopt));

  // A baseline inside the model mixes samples, which rules out a replay, a sum over outcomes, and another baseline.
  const bool is_enumerated = std::ranges::count(first.draws, Estimator::enumerate, &DrawReport::estimator) > 0;
  if (model.baseline.kind != BaselineSpec::Kind::none && second.plan.with_terms.empty() && !is_enumerated &&
      has_scores(credited)) {
    second = second_terms(differentiate_along(credited, step, model.baseline.sampling));
    model.baseline.kind = BaselineSpec::Kind::none;
  }
  model.notes = notes_on(first);
  for (const std::string& note : notes_on(second)) model.notes.push_back("In the slope: " + note);
  model.draws = std::move(first.draws);
  model.has_boundary_terms = !first.plan.with_terms.empty() || !second.plan.with_terms.empty();
  model.gradient_roundings = model.has_boundary_terms ? 8 * std::max(roundings_of(first), roundings_of(second)) : 1;
  model.graph = std::move(*second.terms.graph);
  model.critic_inputs = Flags(model.graph.symbols->inputs.size());
}

}  // namespace

void settle_second_order(const Graph& trace, const Step& step, Estimator estimator, PreparedGraph& model) {
  const Graph graph = split_costs(trace);
  std::string first_refusal;
  for (const auto& [adds_terms, scores_all] : {std::pair(true, false), {false, false}, {true, true}}) {
    if (scores_all && estimator != Estimator::automatic) break;
    try {
      return attempt(scores_all ? with_all_scored(graph) : graph, step, estimator, adds_terms, model);
    } catch (const MovedJump& refusal) {
      if (first_refusal.empty()) first_refusal = refusal.what();
    }
  }
  const bool says_so = first_refusal.find("second derivatives") != std::string::npos;
  throw Error(first_refusal + (says_so ? "" : " The gradient alone is sound: this is for second derivatives."));
}

}  // namespace montegrad::passes
