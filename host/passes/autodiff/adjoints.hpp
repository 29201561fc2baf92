#pragma once

#include "host/passes/autodiff/primal.hpp"
#include "host/passes/estimators/baselines.hpp"

namespace montegrad::passes {

/// What an `output` node holds.
struct Output {
  enum class Kind : std::uint8_t { value, gradient, tally };
  Kind kind = Kind::value;
  int objective = 0;
  int id = 0;  // of the input or the tally
};

struct Differentiated {
  Graph graph;
  std::vector<Output> outputs;  // by the number in their node; a gradient that is always zero has none
  BaselineHooks hooks;
};

/// Reverse mode. Samples accumulate the adjoints of the values that depend on inputs alone, and the batch stage
/// pulls their totals back to the parameters.
Differentiated differentiate(const Graph& graph, const BaselineSpec& baseline, const LoopCosts& costs);

}  // namespace montegrad::passes
