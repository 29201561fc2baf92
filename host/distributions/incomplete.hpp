// The incomplete gamma and beta functions, with their derivatives in every argument. Each takes up to about ten times
// the square root of its concentration in steps.
#pragma once

#include "host/distributions/tails.hpp"

namespace montegrad::distributions {

/// Of z ~ Gamma(a, 1), at t = log(z / a). The density is that of t.
TailsAndDensity gamma_tails(const Arguments& arguments, Real a, Real t);

/// Of x ~ Beta(a, b), given the logs of x and y = 1 - x. The density is that of log(x / y).
TailsAndDensity beta_tails(const Arguments& arguments, Real a, Real b, Real log_x, Real log_y);

}  // namespace montegrad::distributions
