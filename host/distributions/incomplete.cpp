#include "host/distributions/incomplete.hpp"

#include <cmath>
#include <tuple>

#include "host/distributions/special.hpp"
#include "host/distributions/standard_gamma.hpp"

namespace montegrad::distributions {
namespace {

constexpr int longest_sum = 1 << 19;
constexpr double largest_concentration = 1e9;

double negligible() { return is_single() ? 1e-8 : 1e-17; }

Real within_limit(const Arguments& arguments, Real value, Real concentration) {
  return require(value, !(concentration > largest_concentration), concentration,
                 arguments.rule("a count or concentration in a CDF", "at most 1e9", "Use a Normal in its place."),
                 arguments.place);
}

/// The lower tail over the density of log(z), by its power series.
Real gamma_series(Real a, Real z, Bool needed, Place place) {
  using State = std::tuple<Real, Real>;  // a term, and the sum
  const auto converged = [](const State& s) { return !(std::get<0>(s) > negligible() * std::get<1>(s)); };
  const auto add_term = [&](Int k, const State& s) {
    const Real term = std::get<0>(s) * (z / (a + (k + 1)));
    return State(term, std::get<1>(s) + term);
  };
  return std::get<1>(fold_until(longest_sum, State(select_smooth(needed, 1, 0), 1), converged, add_term, place)) / a;
}

/// The same for the upper tail, by Legendre's continued fraction and Steed's method. `excess` is z + 1 - a.
Real gamma_fraction(Real a, Real excess, Bool needed, Place place) {
  using State = std::tuple<Real, Real, Real>;  // a ratio of denominators, a term, and the sum
  const auto converged = [](const State& s) { return !(abs(std::get<1>(s)) > negligible() * std::get<2>(s)); };
  const auto add_term = [&](Int k, const State& s) {
    const auto& [ratio, term, sum] = s;
    const Real n = k + 1;
    const Real carry = n * (n - a) * ratio;
    const Real next = 1 / (excess + 2 * n - carry);
    return State(next, carry * next * term, sum + carry * next * term);
  };
  const Real first = select_smooth(needed, 1 / excess, 0);
  return std::get<2>(fold_until(longest_sum, State(first, first, first), converged, add_term, place));
}

/// Below this concentration the "smaller" tail can be within rounding of 1, and its log needs a form that keeps its
/// digits.
constexpr double tiny_concentration = 0.03;

/// lgamma(1 + b + a) - lgamma(1 + b) for a tiny a, as the integral of digamma at three Gauss-Legendre points.
Real lgamma_rise(Real b, Real a) {
  const auto at = [&](double node) { return digamma(1 + b + a * (0.5 + 0.5 * node)); };
  return a * (5 * (at(-std::sqrt(0.6)) + at(std::sqrt(0.6))) + 8 * at(0)) / 18;
}

/// The log of x^a / Gamma(1 + a) * (1 + a * sum of t(k) / (a + k)), where t(k) = t(k - 1) * (k * step - start) / k.
/// That is the lower tail of a Gamma at x if `step` is 0, and all but one factor of a Beta's.
Real log_tiny_tail(Real a, Real log_x, Real start, Real step, Place place) {
  using State = std::tuple<Real, Real>;  // t, and the sum
  const auto add_term = [&](Int i, const State& s) {
    const Real k = i + 1;
    const Real term = std::get<0>(s) * (step - start / k);
    return State(term, std::get<1>(s) + term / (a + k));
  };
  const Real sum = std::get<1>(fold(is_single() ? 20 : 48, State(1, 0), add_term, place));
  return a * log_x - lgamma_rise(0, a) + log1p(a * sum);
}

/// A value with its derivatives in a and b. Reverse mode would need a tape for every step that the loop allows.
struct Sloped {
  Sloped(Real at, Real by_a = 0, Real by_b = 0) : value(at), in_a(by_a), in_b(by_b) {}
  explicit Sloped(const std::tuple<Real, Real, Real>& parts) { std::tie(value, in_a, in_b) = parts; }
  std::tuple<Real, Real, Real> parts() const { return {value, in_a, in_b}; }

  friend Sloped operator+(const Sloped& x, const Sloped& y) {
    return {x.value + y.value, x.in_a + y.in_a, x.in_b + y.in_b};
  }
  friend Sloped operator-(const Sloped& x, const Sloped& y) {
    return {x.value - y.value, x.in_a - y.in_a, x.in_b - y.in_b};
  }
  friend Sloped operator*(const Sloped& x, const Sloped& y) {
    return {x.value * y.value, x.in_a * y.value + x.value * y.in_a, x.in_b * y.value + x.value * y.in_b};
  }
  friend Sloped operator/(const Sloped& x, const Sloped& y) {
    const Real ratio = x.value / y.value;
    return {ratio, (x.in_a - ratio * y.in_a) / y.value, (x.in_b - ratio * y.in_b) / y.value};
  }

  Real value, in_a, in_b;
};

/// The density of log(x / y) over the lower tail, by the continued fraction of DiDonato and Morris (1992). It reads
/// x - a / (a + b) from both x and y, so it keeps its digits when either is close to 1.
Sloped beta_fraction(const Sloped& a, const Sloped& b, Real x, Real y, Place place) {
  const Sloped one(1);
  const Sloped shortfall = a * y - b * x + one;
  const auto coefficients = [&](Real m) {
    const Sloped across = a + (2 * m - 1);
    const Sloped spread = (b - m) * (m * x) / across;
    return std::pair((a + (m - 1)) * (a + b + (m - 1)) / across * spread * x,
                     spread + m + (a + m) / (a + (2 * m + 1)) * (shortfall + m * (1 + y)));
  };
  using Parts = std::tuple<Real, Real, Real>;
  using State = std::tuple<Parts, Parts, Parts>;  // as in gamma_fraction
  const auto converged = [&](const State& s) {
    const Sloped term(std::get<1>(s));
    const Real size = abs(term.value) + abs(term.in_a) * a.value + abs(term.in_b) * b.value;
    return !(size > negligible() * Sloped(std::get<2>(s)).value);
  };
  const auto add_term = [&](Int k, const State& s) {
    const auto [numerator, denominator] = coefficients(k + 2);
    const Sloped carry = numerator * Sloped(std::get<0>(s));
    const Sloped ratio = one / (denominator + carry);
    const Sloped term = Sloped(0) - carry * ratio * Sloped(std::get<1>(s));
    return State(ratio.parts(), term.parts(), (Sloped(std::get<2>(s)) + term).parts());
  };
  const auto [numerator, denominator] = coefficients(1);
  const Sloped term = numerator / denominator;
  const State first((one / denominator).parts(), term.parts(), (a * shortfall / (a + one) + term).parts());
  return Sloped(std::get<2>(fold_until(longest_sum, first, converged, add_term, place)));
}

}  // namespace

TailsAndDensity gamma_tails(const Arguments& arguments, Real a, Real t) {
  const Real excess = a * expm1(t) + 1;
  const Bool is_lower = excess < 2;
  const Bool is_in_reach = a <= largest_concentration;
  const Real ratio = select_smooth(is_lower, gamma_series(a, a * exp(t), is_lower && is_in_reach, arguments.place),
                                   gamma_fraction(a, excess, !is_lower && is_in_reach, arguments.place));
  const Real log_density = log_gamma_density(a, t);
  const Real slope = select_smooth(is_lower, 1, -1) / ratio;
  const Real usual =
      custom_derivative(log_density + log(ratio), {{t, slope}, {a, slope * (1 / a - log_gamma_slope(a, t))}});
  const Real smaller = select_smooth(is_lower && a < tiny_concentration,
                                     log_tiny_tail(a, t + log(a), a * exp(t), 0, arguments.place), usual);
  return {Tails::from_smaller(is_lower, within_limit(arguments, smaller, a)), log_density};
}

TailsAndDensity beta_tails(const Arguments& arguments, Real a, Real b, Real log_x, Real log_y) {
  const Bool is_lower = log_x - log_y < log((a + 1) / (b + 1));
  const auto side = [&](Real if_lower, Real if_upper) { return select_smooth(is_lower, if_lower, if_upper); };
  const Real near = side(a, b);
  const Real far = side(b, a);
  const Real x = select_smooth(max(a, b) <= largest_concentration, exp(side(log_x, log_y)), 0);
  const Sloped fraction = beta_fraction({near, 1, 0}, {far, 0, 1}, x, exp(side(log_y, log_x)), arguments.place);
  const Real log_density = log_beta_density(a, b, stop_gradient(log_x), stop_gradient(log_y));
  const Real usual =
      log_density + custom_derivative(-log(fraction.value), {{near, -fraction.in_a / fraction.value},
                                                             {far, -fraction.in_b / fraction.value},
                                                             {log_x - log_y, side(1, -1) * fraction.value}});
  const Real precise =
      log_tiny_tail(near, side(log_x, log_y), far * x, x, arguments.place) + lgamma_rise(far, near) - log1p(near / far);
  const Real smaller = select_smooth(near < tiny_concentration, precise, usual);
  return {Tails::from_smaller(is_lower, within_limit(arguments, smaller, max(a, b))), log_density};
}

}  // namespace montegrad::distributions
