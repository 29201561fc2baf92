// Functions of traced values. Those on a Vector work elementwise unless they return a Real.
#pragma once

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

Real exp(Real x, Place place = MONTEGRAD_CALLER);
Vector exp(const Vector& x, Place place = MONTEGRAD_CALLER);
Real expm1(Real x, Place place = MONTEGRAD_CALLER);
Vector expm1(const Vector& x, Place place = MONTEGRAD_CALLER);
Real log(Real x, Place place = MONTEGRAD_CALLER);
Vector log(const Vector& x, Place place = MONTEGRAD_CALLER);
Real log1p(Real x, Place place = MONTEGRAD_CALLER);
Vector log1p(const Vector& x, Place place = MONTEGRAD_CALLER);
Real sqrt(Real x, Place place = MONTEGRAD_CALLER);
Vector sqrt(const Vector& x, Place place = MONTEGRAD_CALLER);
Real square(Real x);
Vector square(const Vector& x);
Real sin(Real x);
Vector sin(const Vector& x);
Real cos(Real x);
Vector cos(const Vector& x);
Real tanh(Real x);
Vector tanh(const Vector& x);
/// At 0 its derivative is from -1 to 1: see `min`.
Real abs(Real x);
Vector abs(const Vector& x);
/// 1 / (1 + exp(-x)).
Real sigmoid(Real x);
Vector sigmoid(const Vector& x);
/// log(1 + exp(x)), without overflow.
Real softplus(Real x);
Vector softplus(const Vector& x);
Real erf(Real x);
Vector erf(const Vector& x);
Real erfc(Real x);
Vector erfc(const Vector& x);
Real lgamma(Real x, Place place = MONTEGRAD_CALLER);
Vector lgamma(const Vector& x, Place place = MONTEGRAD_CALLER);
Real digamma(Real x, Place place = MONTEGRAD_CALLER);
Vector digamma(const Vector& x, Place place = MONTEGRAD_CALLER);
/// The inverse of the standard normal CDF.
Real normal_quantile(Real x, Place place = MONTEGRAD_CALLER);
Vector normal_quantile(const Vector& x, Place place = MONTEGRAD_CALLER);
Real pow(Real base, Real exponent, Place place = MONTEGRAD_CALLER);
Vector pow(const Vector& base, Real exponent, Place place = MONTEGRAD_CALLER);
Vector pow(Real base, const Vector& exponent, Place place = MONTEGRAD_CALLER);
Vector pow(const Vector& base, const Vector& exponent, Place place = MONTEGRAD_CALLER);

/// A NaN on either side is the result. At a tie the derivative lies between those of the two sides. All the kinks of a
/// model agree on that, so kinks that cancel give the true derivative.
Real min(Real a, Real b);
Real max(Real a, Real b);
Vector min(const Vector& a, const Vector& b);
Vector min(const Vector& a, Real b);
Vector min(Real a, const Vector& b);
Vector max(const Vector& a, const Vector& b);
Vector max(const Vector& a, Real b);
Vector max(Real a, const Vector& b);
Int min(Int a, Int b);
Int max(Int a, Int b);
Int abs(Int x);

/// The smallest or largest element.
Real min(const Vector& x);
Real max(const Vector& x);
Real sum(const Vector& x);
Real dot(const Vector& a, const Vector& b, Place place = Place::current());
Real logsumexp(const Vector& x);
Vector log_softmax(const Vector& x);
Vector softmax(const Vector& x);
/// Element i is the sum of elements 0 to i.
Vector cumsum(const Vector& x);
Vector concat(const Vector& a, const Vector& b);
Vector matvec(const Matrix& m, const Vector& x, Place place = Place::current());

/// Piecewise linear through (knots[i], values[i]), and flat beyond the ends. The knots must ascend strictly.
/// It is continuous, and differentiable in all three arguments.
Real interpolate(const Vector& knots, const Vector& values, Real x, Place place = Place::current());

/// The same value, with no gradient through it. Score-function draws are still credited through it.
Real stop_gradient(Real x);
Vector stop_gradient(const Vector& x);

// A call never picks these. They let a function's address be taken with no Place in its type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MONTEGRAD_WITHOUT_PLACE(name) \
  template <class = void>             \
  Real name(Real x) {                 \
    return name(x, {});               \
  }                                   \
  template <class = void>             \
  Vector name(const Vector& x) {      \
    return name(x, {});               \
  }
MONTEGRAD_WITHOUT_PLACE(exp)
MONTEGRAD_WITHOUT_PLACE(expm1)
MONTEGRAD_WITHOUT_PLACE(log)
MONTEGRAD_WITHOUT_PLACE(log1p)
MONTEGRAD_WITHOUT_PLACE(sqrt)
MONTEGRAD_WITHOUT_PLACE(lgamma)
MONTEGRAD_WITHOUT_PLACE(digamma)
MONTEGRAD_WITHOUT_PLACE(normal_quantile)
#undef MONTEGRAD_WITHOUT_PLACE
#define MONTEGRAD_WITHOUT_PLACE(Result, Base, Exponent) \
  template <class = void>                               \
  Result pow(Base base, Exponent exponent) {            \
    return pow(base, exponent, {});                     \
  }
MONTEGRAD_WITHOUT_PLACE(Real, Real, Real)
MONTEGRAD_WITHOUT_PLACE(Vector, const Vector&, Real)
MONTEGRAD_WITHOUT_PLACE(Vector, Real, const Vector&)
MONTEGRAD_WITHOUT_PLACE(Vector, const Vector&, const Vector&)
#undef MONTEGRAD_WITHOUT_PLACE
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace MONTEGRAD_API montegrad
