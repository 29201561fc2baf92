#include "montegrad/math.hpp"

#include <fmt/core.h>

#include <limits>

#include "host/trace/tracer.hpp"
#include "montegrad/jumps.hpp"

namespace montegrad {

using trace::apply;
using trace::apply_at;
using trace::apply_elementwise;
using trace::Op;
using trace::Tracer;

namespace {

template <class Result>
Result along_row(Op op, const Vector& x) {
  Tracer& t = Tracer::current();
  return t.wrap<Result>(t.b.make(op, {t.node(x)}, ir::with::width(x.size())));
}

/// What to subtract before exp. It stays finite, so that a row of -inf sums to 0 and not to NaN.
Real safe_shift(const Vector& x) { return stop_gradient(max(max(x), std::numeric_limits<float>::lowest())); }

}  // namespace

#define MONTEGRAD_UNARY(name)                            \
  Real name(Real x) { return apply<Real>(Op::name, x); } \
  Vector name(const Vector& x) { return apply<Vector>(Op::name, x); }
MONTEGRAD_UNARY(sin)
MONTEGRAD_UNARY(cos)
MONTEGRAD_UNARY(tanh)
MONTEGRAD_UNARY(abs)
MONTEGRAD_UNARY(sigmoid)
MONTEGRAD_UNARY(softplus)
MONTEGRAD_UNARY(erf)
MONTEGRAD_UNARY(erfc)
MONTEGRAD_UNARY(stop_gradient)

// These can turn a finite value into one that is not, so they take the line to blame.
#define MONTEGRAD_PLACED(name)                                                  \
  Real name(Real x, Place place) { return apply_at<Real>(place, Op::name, x); } \
  Vector name(const Vector& x, Place place) { return apply_at<Vector>(place, Op::name, x); }
MONTEGRAD_PLACED(exp)
MONTEGRAD_PLACED(expm1)
MONTEGRAD_PLACED(log)
MONTEGRAD_PLACED(log1p)
MONTEGRAD_PLACED(sqrt)
MONTEGRAD_PLACED(lgamma)
MONTEGRAD_PLACED(digamma)
MONTEGRAD_PLACED(normal_quantile)

Real pow(Real base, Real exponent, Place place) { return apply_at<Real>(place, Op::pow, base, exponent); }
Vector pow(const Vector& base, Real exponent, Place place) { return apply_at<Vector>(place, Op::pow, base, exponent); }
Vector pow(Real base, const Vector& exponent, Place place) { return apply_at<Vector>(place, Op::pow, base, exponent); }
Vector pow(const Vector& base, const Vector& exponent, Place place) {
  Tracer::at(place);
  return apply_elementwise(Op::pow, base, exponent);
}

#define MONTEGRAD_BINARY(name)                                                                \
  Real name(Real a, Real b) { return apply<Real>(Op::name, a, b); }                           \
  Vector name(const Vector& a, const Vector& b) { return apply_elementwise(Op::name, a, b); } \
  Vector name(const Vector& a, Real b) { return apply<Vector>(Op::name, a, b); }              \
  Vector name(Real a, const Vector& b) { return apply<Vector>(Op::name, a, b); }
MONTEGRAD_BINARY(min)
MONTEGRAD_BINARY(max)

Real square(Real x) { return x * x; }
Vector square(const Vector& x) { return x * x; }
Int min(Int a, Int b) { return apply<Int>(Op::int_min, a, b); }
Int max(Int a, Int b) { return apply<Int>(Op::int_max, a, b); }
Int abs(Int x) { return max(x, -x); }

Real max(const Vector& x) { return along_row<Real>(Op::row_max, x); }
Real min(const Vector& x) { return -max(-x); }
Real sum(const Vector& x) { return along_row<Real>(Op::row_sum, x); }
Vector cumsum(const Vector& x) { return along_row<Vector>(Op::row_cumsum, x); }
Vector concat(const Vector& a, const Vector& b) { return apply<Vector>(Op::concat, a, b); }

Real dot(const Vector& a, const Vector& b, Place place) {
  Tracer::at(place).require_same_size("dot", a.size(), b.size());
  return apply<Real>(Op::dot, a, b);
}

Vector matvec(const Matrix& m, const Vector& x, Place place) {
  Tracer& t = Tracer::at(place);
  t.require_same_size("matvec, for the matrix's columns and the vector,", m.cols(), x.size());
  return t.wrap<Vector>(t.b.make(Op::matvec, {t.node(m.elements()), t.node(x)}, ir::with::transposed(false)));
}

Real logsumexp(const Vector& x) {
  const Real shift = safe_shift(x);
  return shift + log(sum(exp(x - shift)));
}

Vector log_softmax(const Vector& x) {
  const Vector shifted = x - safe_shift(x);
  return shifted - log(sum(exp(shifted)));
}

Vector softmax(const Vector& x) {
  const Vector weights = exp(x - safe_shift(x));
  return weights / sum(weights);
}

Real interpolate(const Vector& knots, const Vector& values, Real x, Place place) {
  Tracer& t = Tracer::at(place);
  t.require_same_size("interpolate, for its knots and values,", knots.size(), values.size());
  const int pieces = knots.size() - 1;
  if (pieces == 0) return values[Index(0, place)];

  const auto from = [&](const Vector& v, int first, int count) { return v.slice(Index(first, place), count); };
  const Vector gaps = from(knots, 1, pieces) - from(knots, 0, pieces);
  const Vector slopes = require(
      (from(values, 1, pieces) - from(values, 0, pieces)) / gaps, min(gaps) > 0, min(gaps),
      {"interpolate: the smallest step between knots", "positive", "Sort the knots, and drop repeated ones."}, place);
  const Real inside = min(max(x, knots[Index(0, place)]), knots[Index(pieces, place)]);
  // The pieces meet, so choosing one is no jump.
  Int found = 0;
  if (pieces > 1) {
    found = trace::search(stop_gradient(from(knots, 1, pieces - 1)), stop_gradient(x));
    found = apply<Int>(Op::piece, found, inside, knots[Index(found, place)]);
  }
  const Index piece(found, place);
  return values[piece] + slopes[piece] * (inside - knots[piece]);
}

}  // namespace montegrad
