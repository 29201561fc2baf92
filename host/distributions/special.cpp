#include "host/distributions/special.hpp"

#include <array>

#include "host/distributions/arguments.hpp"

namespace montegrad::distributions {
namespace {

/// Stirling's series is good to 1e-14 from here on.
constexpr int stirling_from = 8;

/// with_exact_logs counts a value as clamped at 0 from the same point.
double lowest_exponent() { return is_single() ? -87 : -708; }
double below_one() { return is_single() ? 1 - 0x1p-24 : 1 - 0x1p-53; }

}  // namespace

Real polynomial(std::span<const double> coefficients, Real x) {
  Real sum = coefficients.back();
  for (std::size_t k = coefficients.size() - 1; k-- > 0;) sum = sum * x + coefficients[k];
  return sum;
}

Real log1p_minus_x(Real x) {
  // log(1 + x) = 2 atanh(s), and its first term less x is -x s.
  static constexpr std::array series{2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9, 2.0 / 11,
                                     2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
  const Real s = x / (2 + x);
  const Real near_zero = s * (s * s * polynomial(std::span(series).first(is_single() ? 4 : series.size()), s * s) - x);
  return select_smooth(abs(x) < 0.25, near_zero, log1p(x) - x);
}

Real log1p_square(Real x) { return select_smooth(abs(x) < 1e9, log1p(x * x), 2 * log(abs(x))); }

Real gamma_remainder(Real a) {
  static constexpr std::array series{1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                     1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  const Bool is_large = a >= stirling_from;
  const Real b = select_smooth(is_large, a, a + stirling_from);
  const Real at_b = 0.5 * log(b) - half_log_two_pi -
                    polynomial(std::span(series).first(is_single() ? 3 : series.size()), 1 / (b * b)) / b;
  // Gamma(b) = Gamma(a) a (a + 1) ... (b - 1). This has a vector form, and lgamma has none.
  Real ratio = 1;
  for (int k = 1; k < stirling_from; ++k) ratio *= (a + k) / b;
  return select_smooth(is_large, at_b, at_b + stirling_from + (a + 1) * log(a / b) + log(ratio));
}

Real log_minus_digamma(Real a) {
  static constexpr std::array series{1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12};
  const Real r = 1 / a;
  return select_smooth(a >= stirling_from, r * (0.5 + r * polynomial(series, r * r)), log(a) - digamma(a));
}

Real positive_exp(Real x) { return with_exact_logs(exp(max(x, lowest_exponent())), {.of_x = x}); }
Vector positive_exp(const Vector& x) { return with_exact_logs(exp(max(x, lowest_exponent())), x); }

Real open_sigmoid(Real x) {
  return with_exact_logs(min(sigmoid(max(x, lowest_exponent())), below_one()),
                         {.of_x = -softplus(-x), .of_one_minus_x = -softplus(x)});
}

Real open_tanh(Real x) {
  return with_exact_logs(
      min(max(tanh(x), -below_one()), below_one()),
      {.of_one_minus_x = std::numbers::ln2 - softplus(2 * x), .of_one_plus_x = std::numbers::ln2 - softplus(-2 * x)});
}

Real log_gamma_density(Real a, Real t) { return a * (t - expm1(t)) + gamma_remainder(a); }

Real log_beta_density(Real a, Real b, Real log_x, Real log_y) {
  const Real total = a + b;
  return log_gamma_density(a, log_x - log(a / total)) + log_gamma_density(b, log_y - log(b / total)) -
         gamma_remainder(total);
}

Real arc_cotangent(Real x) {
  // Halving the angle three times brings its tangent below 0.2.
  Real cotangent = x;
  for (int k = 0; k < 3; ++k) cotangent += sqrt(1 + square(cotangent));
  Real series = 0;
  for (int odd = is_single() ? 11 : 23; odd > 0; odd -= 2) series = 1.0 / odd - series / square(cotangent);
  return select_smooth(x < 1e9, 8 * series / cotangent, 1 / x);
}

Real log_logistic_density(Real x) { return -x - 2 * softplus(-x); }

Real standard_logistic() {
  const Real u = standard_uniform();
  return log(u) - log1p(-u);
}

}  // namespace montegrad::distributions
