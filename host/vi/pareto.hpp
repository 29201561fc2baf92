#pragma once

#include <vector>

namespace montegrad::vi {

/// The shape of a generalised Pareto law fitted to the largest weights, as in Pareto-smoothed importance sampling
/// (Vehtari and others, 2024). It needs at least 25 of them.
double pareto_shape(std::vector<double> log_weights);

}  // namespace montegrad::vi
