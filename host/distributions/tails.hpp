// What the CDFs and quantiles share.
#pragma once

#include <functional>

#include "host/distributions/arguments.hpp"

namespace montegrad::distributions {

/// The logs of P(X <= x) and P(X > x).
struct Tails {
  /// The larger of the two follows from the smaller with no loss, but not the reverse.
  static Tails from_smaller(Bool below_is_smaller, Real log_smaller);
  /// Keeps only the smaller of the two.
  static Tails from_both(Real log_below, Real log_above);
  static Tails from_above(Real log_above);
  static Tails of_normal(Real z);
  static Tails of_logistic(Real z) { return {-softplus(-z), -softplus(z)}; }

  Tails swapped() const { return {above, below}; }
  /// These, but certain where x is before or past the support.
  Tails unless(Bool is_before, Bool is_past) const;
  /// The same, where the density may not be 0 at the edge.
  Tails cut_off(Bool is_before, Bool is_past) const;

  Real below, above;
};

/// (x - loc) / scale. An infinite x, as at the open end of an interval, has no derivative.
Real standardised(Real x, Real loc, Real scale);
inline Real logit(Real p) { return log(p) - log1p(-p); }

/// `inside`, or an end of the support where p is 0 or 1. It checks p.
Real with_ends(const Arguments& arguments, Real p, Real inside, const Support& support);

struct TailsAndDensity {
  Tails tails;
  Real log_density;
};

/// The t from `low` to `high` at which `at(t)` has the mass p below it, with its implicit derivatives. The search
/// starts at `start`. It is quickest if the log odds are nearly linear in t.
Real solve_quantile(Real p, const std::function<TailsAndDensity(Real)>& at, Real start, Real low, Real high,
                    Place place);

/// `at(k)`, or certainty where k is below 0 or has reached `highest`.
Tails tails_of_count(Real k, Real highest, const std::function<Tails(Real)>& at);

/// The least count, up to `highest`, that has the mass p or more at or below it. That is a jump.
Real search_quantile(const Arguments& arguments, Real p, const std::function<Tails(Real)>& at, Real highest);

}  // namespace montegrad::distributions

/// Defines the three members from one expression in `x`.
#define MONTEGRAD_TAILS(Class, ...)                                 \
  Real Class::cdf(Real x) const { return exp(log_cdf(x)); }         \
  Real Class::log_cdf(Real x) const { return (__VA_ARGS__).below; } \
  Real Class::log_survival(Real x) const { return (__VA_ARGS__).above; }

/// The same for a count, with its quantile. The expression is in the whole number `k`, from 0 to `highest` - 1.
#define MONTEGRAD_COUNT_TAILS(Class, highest, ...)                                                                 \
  MONTEGRAD_TAILS(Class,                                                                                           \
                  tails_of_count(floor(x, place_), highest, [&]([[maybe_unused]] Real k) { return __VA_ARGS__; })) \
  Real Class::quantile(Real p) const {                                                                             \
    return search_quantile({name, place_}, p, [&]([[maybe_unused]] Real k) { return __VA_ARGS__; }, highest);      \
  }
