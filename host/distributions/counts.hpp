// Exact samplers and log masses for counts. Their cost does not grow with the mean.
#pragma once

#include "host/distributions/tails.hpp"

namespace montegrad::distributions {

/// Of k, which may be any real from 0 up. `excess` is k - mean, from wherever it is known best.
Real poisson_log_mass(Real k, Real mean, Real excess);

/// Of k successes and `failures`, where `excess` is k less its mean.
Real binomial_log_mass(Real k, Real failures, Real prob, Real excess);

Tails poisson_tails(const Arguments& arguments, Real k, Real rate);
/// Of the successes that come before this many failures.
Tails binomial_tails(const Arguments& arguments, Real k, Real failures, Real prob);

Real draw_poisson(Real rate);
Real draw_binomial(Real trials, Real prob);

}  // namespace montegrad::distributions
