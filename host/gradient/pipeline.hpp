#pragma once

#include "host/gradient/adjoints.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::gradient {

/// A trace with its estimators, noise and checks settled. Nothing in it depends on the back end.
struct Analysed {
  Graph graph;  // still has its `checked` marks, so a failing sample can be replayed through it
  BaselineSpec baseline;
  std::vector<DrawReport> draws;
  std::vector<std::string> notes;
  Flags critic_inputs;
};

/// Throws if the model cannot be estimated without bias under these settings.
Analysed analyse(const Graph& trace, const BaselineSpec& baseline);

/// A model with a cost from outside runs in two halves: one writes the draws, and the other takes the costs.
Analysed half_of(const Analysed& model, bool writes_draws);

/// What a back end prefers.
struct Tuning {
  LoopCosts loops;
  bool block_rows = false;
  bool split_long_sums = false;
};

/// The graph that a back end runs. It has its own copy of the symbols.
Differentiated lower(const Analysed& model, const Tuning& tuning);

}  // namespace montegrad::gradient
