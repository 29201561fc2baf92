// The graph-to-graph steps from a trace to a gradient, in the order in which pipeline.cpp runs them.
#pragma once

#include <string>
#include <vector>

#include "host/ir/graph.hpp"

namespace montegrad::gradient {

/// Throws unless each `path_derivative` draw keeps the gradient unbiased.
void check_path_derivatives(const ir::Graph& graph);

/// Replaces independent noise with mirrored pairs.
ir::Graph pair_antithetically(const ir::Graph& graph);

/// Replaces noise with Sobol points, and notes each site that stays with Philox. With `two_scrambles`, odd and even
/// samples are independent of each other, so that each can be the other's baseline.
ir::Graph use_sobol_points(const ir::Graph& graph, bool two_scrambles, std::vector<std::string>& notes);

/// Wraps the model in a sum over the outcomes of its enumerated draws.
ir::Graph enumerate_draws(const ir::Graph& graph);

/// Settles which checks a run makes: it drops those that cannot fail, clamps and checks the other indices, and
/// checks that no NaN decides a jump.
ir::Graph place_checks(const ir::Graph& graph);

/// Removes the marks on draws that are held inside their support, and warns where holding them may bias the cost.
ir::Graph watch_held_draws(ir::Graph graph);

/// Narrows the checks for impossible outcomes to the samples where a parameter moves them, and warns of such a log.
ir::Graph watch_moved_zeros(ir::Graph graph);

/// Turns `checked` marks into `fail` effects that fire only if the marked value is selected into a cost.
ir::Graph lower_checks(const ir::Graph& graph);

/// Breaks each cost into its additive terms, and moves the terms of a running sum into their loop.
ir::Graph split_costs(const ir::Graph& graph);

/// Removes the draws. A scored draw leaves a `score`, credited with the costs that depend on it.
ir::Graph assign_credit(const ir::Graph& graph);

/// Turns a loop over `dot(x[i], w)` into one over blocks of rows, so that it runs as small matrix products.
ir::Graph block_row_loops(const ir::Graph& graph);

/// Makes the accuracy of a sum in a sample independent of its length. It must be the last pass.
ir::Graph split_long_sums(ir::Graph graph);

/// Whether any draw adds a score term to the gradient.
bool has_scores(const ir::Graph& graph);

/// The inputs that are parameters of a fitted baseline, and of nothing else.
ir::Flags find_critic_inputs(const ir::Graph& graph);

}  // namespace montegrad::gradient
