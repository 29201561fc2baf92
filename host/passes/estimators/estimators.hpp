// The passes that give each draw an unbiased estimator.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/ir/graph.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::passes {

/// What is done at each comparison, rounding and search that decides a jump. They are known by their nodes.
struct JumpPlan {
  bool adds_terms = false;                 // otherwise all are scored
  std::map<ir::Id, std::string> unsolved;  // those that can have no boundary term, and why

  // What choose_estimators finds, each with the words for its jump.
  std::map<ir::Id, std::string> with_terms, scored;
  bool scores_for_a_jump = false;
};

/// A parameter moves a jump that has neither a boundary term nor a score.
class MovedJump : public Error {
 public:
  using Error::Error;
};

/// Sets `chosen` on every draw of a trace, and says why in `reports`. `for_continuous` is for the continuous draws that
/// ask for none. Throws if no choice gives an unbiased gradient.
ir::Graph choose_estimators(const ir::Graph& trace, Estimator for_continuous, std::vector<DrawReport>& reports,
                            JumpPlan& jumps);

/// Throws unless each `path_derivative` draw keeps the gradient unbiased.
void check_path_derivatives(const ir::Graph& graph);

/// Whether the costs are linear in this node, with factors that it does not affect.
bool are_costs_linear_in(const ir::Graph& graph, ir::Id node);

/// Replaces each `regrouped` mark by its second operand where that keeps the gradient unbiased, and otherwise by its
/// first. With `never`, always by the first.
ir::Graph choose_groups(ir::Graph trace, Estimator for_continuous, bool never);

/// Replaces each `contrast` mark by its term of the gradient.
ir::Graph add_contrasts(const ir::Graph& graph);

/// Wraps the model in a sum over the outcomes of its enumerated draws.
ir::Graph enumerate_draws(const ir::Graph& graph);

/// Breaks each cost into its additive terms, and moves the terms of a running sum into their loop.
ir::Graph split_costs(const ir::Graph& graph);

/// Removes the draws. A scored draw leaves a `score`, credited with the costs that depend on it.
ir::Graph assign_credit(const ir::Graph& graph);

/// The same credits, of plain log densities, in a graph that keeps its draws. An enumerated draw counts as scored.
ir::Graph note_credit(const ir::Graph& graph);

/// Whether any draw adds a score term to the gradient.
bool has_scores(const ir::Graph& graph);

/// The inputs that are parameters of a fitted baseline, and of nothing else.
ir::Flags find_critic_inputs(const ir::Graph& graph);

}  // namespace montegrad::passes
