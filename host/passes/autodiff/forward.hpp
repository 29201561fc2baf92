#pragma once

#include "host/passes/estimators/baselines.hpp"

namespace montegrad::passes {

/// For a cost that is the dot product of the input `weights` with many results. It gives each element of `parameters`,
/// in order, an objective of its own: the cost's derivative in that element. The weights become the only parameter, so
/// that the gradient of objective 0 is then every result, and that of the others is a column of their Jacobian.
Graph differentiate_forward(const Graph& graph, int weights, const std::vector<int>& parameters,
                            const BaselineSpec& baseline);

}  // namespace montegrad::passes
