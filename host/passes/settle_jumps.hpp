// Decides, for each jump of a model, between a boundary term and the score function.
#pragma once

#include "host/passes/estimators/estimators.hpp"
#include "host/passes/jumps/jumps.hpp"
#include "host/passes/pipeline.hpp"

namespace montegrad::passes {

/// Fills in the graph, draws and notes of `model`. `estimator` is for the continuous draws that ask for none.
void settle_jumps(const Graph& trace, Estimator estimator, Jumps jumps, PreparedGraph& model, const Watcher& watch);

/// The same for the derivative of the model along a step. It may change the model's baseline.
void settle_second_order(const Graph& trace, const Step& step, Estimator estimator, PreparedGraph& model);

struct WithTerms {
  Graph chosen;
  std::vector<DrawReport> draws;
  JumpPlan plan;
  BoundaryTerms terms;
  bool met_a_risk = false;
};

/// A jump that can have no term is left to the score function. That changes which others need one, so it starts again.
/// If it throws MovedJump, the plan in `tried` says which had none.
void try_terms(const Graph& graph, Estimator estimator, const TermRules& rules, WithTerms& tried);
std::vector<std::string> notes_on(const WithTerms& made);
double roundings_of(const WithTerms& made);

}  // namespace montegrad::passes
