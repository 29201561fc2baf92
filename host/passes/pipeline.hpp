// The order of the passes. docs/architecture.md follows a model through them.
#pragma once

#include <functional>
#include <limits>
#include <string_view>

#include "host/passes/autodiff/adjoints.hpp"
#include "host/passes/autodiff/second_order.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::passes {

/// A trace with its estimators, noise and checks settled. Nothing in it depends on the back end.
struct PreparedGraph {
  Graph graph;  // still has its `checked` marks, so a failing sample can be replayed through it
  BaselineSpec baseline;
  std::vector<DrawReport> draws;
  std::vector<std::string> notes;
  Flags critic_inputs;
  bool has_boundary_terms = false;
  double gradient_roundings = 1;  // how many units of rounding every sample's gradient may share
  /// If set, says whether Jumps::boundary is likely to help. It takes as long as preparing the model again.
  std::function<std::string()> advice;
  /// If set, the graph is to be differentiated forward, in `forward_inputs`. See differentiate_forward.
  int forward_weights = none;
  std::vector<int> forward_inputs;
};

/// Sees the graph after each pass that runs, with that pass's name.
using Watcher = std::function<void(std::string_view, const Graph&)>;

/// The passes that are the same for every back end. Throws if the model cannot be estimated without bias under these
/// settings. `estimator` is for the continuous draws that ask for none.
PreparedGraph prepare(const Graph& trace, Estimator estimator, Jumps jumps, const BaselineSpec& baseline,
                      const Watcher& watch = {});

/// The same for the model whose expectation is this one's derivative along the step. Its gradient is then the Hessian
/// times the step.
PreparedGraph prepare_along(const Graph& trace, const Step& step, Estimator estimator, const BaselineSpec& baseline);

/// A model with a cost from outside runs in two halves: one writes the draws, and the other takes the costs.
PreparedGraph half_of(const PreparedGraph& model, bool writes_draws);

/// For replays: the graph with the values that a run has, but with its costs and draws still in it.
Graph without_checks(const Graph& prepared);

/// What a back end prefers.
struct Tuning {
  LoopCosts loops;
  bool roll_rows = false;
  bool block_rows = false;
  bool split_recurrences = false;
  bool split_long_sums = false;
  bool for_strands = false;  // of cheap operations, which the CPU fuses
  int least_whole_matrix = std::numeric_limits<int>::max();
};

/// The rest of the passes, which give the graph that a back end runs.
Differentiated lower(const PreparedGraph& model, const Tuning& tuning, const Watcher& watch = {});

}  // namespace montegrad::passes
