// Functions of traced values. Those on a Vector work elementwise unless they return a Real.
#pragma once

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

Real exp(Real x);
Vector exp(const Vector& x);
Real expm1(Real x);
Vector expm1(const Vector& x);
Real log(Real x);
Vector log(const Vector& x);
Real log1p(Real x);
Vector log1p(const Vector& x);
Real sqrt(Real x);
Vector sqrt(const Vector& x);
Real square(Real x);
Vector square(const Vector& x);
Real sin(Real x);
Vector sin(const Vector& x);
Real cos(Real x);
Vector cos(const Vector& x);
Real tanh(Real x);
Vector tanh(const Vector& x);
/// Its derivative at 0 is 0.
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
Real lgamma(Real x);
Vector lgamma(const Vector& x);
Real digamma(Real x);
Vector digamma(const Vector& x);
/// The inverse of the standard normal CDF.
Real normal_quantile(Real x);
Vector normal_quantile(const Vector& x);
Real pow(Real base, Real exponent);
Vector pow(const Vector& base, Real exponent);
Vector pow(Real base, const Vector& exponent);
Vector pow(const Vector& base, const Vector& exponent);

/// A NaN on either side is the result. At a tie the derivative follows one side, a constant one if there is one.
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

}  // namespace MONTEGRAD_API montegrad
