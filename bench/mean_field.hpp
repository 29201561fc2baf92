// The models of posteriors.hpp as mean-field ELBOs, whose training steps peers/numpyro_steps.py times too.
#pragma once

#include "workloads.hpp"

namespace bench::mean_field {

Workload garch();
Workload hidden_markov();
Workload gaussian_mixture();
Workload radon();

}  // namespace bench::mean_field
