// Pieces of log densities, arranged so that nothing large cancels. They keep their accuracy in float32.
#pragma once

#include <span>

#include "montegrad/values.hpp"

namespace montegrad::distributions {

/// Coefficients from the lowest power up.
Real polynomial(std::span<const double> coefficients, Real x);

/// log(1 + x) - x
Real log1p_minus_x(Real x);
/// log(1 + x^2), for any finite x.
Real log1p_square(Real x);
/// a log(a) - a - lgamma(a), which grows only as log(a) / 2.
Real gamma_remainder(Real a);
/// log(a) - digamma(a), the derivative of the above.
Real log_minus_digamma(Real a);

/// exp(x), but never 0. This and the two below carry their exact logs, for densities to use.
Real positive_exp(Real x);
Vector positive_exp(const Vector& x);
/// sigmoid(x), but never 0 or 1.
Real open_sigmoid(Real x);
/// tanh(x), but never -1 or 1.
Real open_tanh(Real x);

/// The log density of log(z / a) at t, where z ~ Gamma(a, 1). Beta and Dirichlet are sums of these.
Real log_gamma_density(Real a, Real t);

/// The log density of log(x / y), where x ~ Beta(a, b) and y = 1 - x.
Real log_beta_density(Real a, Real b, Real log_x, Real log_y);

/// atan(1 / x), for x from 0 up.
Real arc_cotangent(Real x);

/// The log of the standard logistic density.
Real log_logistic_density(Real x);
Real standard_logistic();

}  // namespace montegrad::distributions
