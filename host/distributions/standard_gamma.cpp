#include "host/distributions/standard_gamma.hpp"

#include <string>
#include <tuple>
#include <vector>

#include "host/distributions/special.hpp"

namespace montegrad::distributions {
namespace {

/// Far more than any loop here needs: the sampler accepts 95% of the time, and the slope's sums take under 70 terms.
constexpr int max_terms = 128;

double tolerance() { return is_single() ? 1e-6 : 1e-14; }

/// Marsaglia and Tsang (2000), which draws d (1 + y)^3. Below 1 it draws for a + 1, and scales by u^(1/a).
Real draw(Real a) {
  const Bool is_small = a < 1;
  const Real d_less_a = select(is_small, 2.0 / 3, -1.0 / 3);
  const Real d = a + d_less_a;
  const Real spread = 1 / sqrt(9 * d);
  using State = std::tuple<Real, Bool>;
  const auto propose = [&](Int /*attempt*/, const State& /*rejected*/) {
    const Real y = spread * standard_normal();
    const Bool accepted = log(standard_uniform()) < 3 * d * (log1p_minus_x(y) + y * y * (0.5 - y * (1.0 / 3)));
    return State(select(accepted, y, 0), accepted);  // the log is NaN below -1, which rejects
  };
  const Real y =
      std::get<0>(fold_until(max_terms, State(0, false), [](const State& s) { return std::get<1>(s); }, propose));
  return log1p(d_less_a / a) + 3 * log1p(y) + select(is_small, log(standard_uniform()) * (1 / a), 0);
}

/// From the power series of the CDF. Its terms shrink fast below the mode. `first` is digamma(a + 1) - log(z).
Real slope_by_series(Real a, Real z, Real first, Bool needed) {
  // The leading terms are two polynomials in x. Their coefficients need `a` alone, so are mostly computed once a run.
  const int leading = is_single() ? 16 : 32;
  const Real x = select(needed, z * (1 / (a + 1)), 0);
  std::vector<Real> weights{1}, harmonics{0};
  for (int n = 1; n <= leading; ++n) {
    const Real step = 1 / (a + n);
    weights.push_back(weights.back() * ((a + 1) * step));
    harmonics.push_back(harmonics.back() + step);
  }
  Real plain = weights.back(), harmonic = weights.back() * harmonics.back(), last_power = x;
  for (int n = leading - 1; n >= 0; --n) {
    plain = plain * x + weights[n];
    harmonic = harmonic * x + weights[n] * harmonics[n];
  }
  for (int n = 1; n < leading; n *= 2) last_power = square(last_power);

  using State = std::tuple<Real, Real, Real>;  // a power, its factor, and the sum so far
  const State so_far(weights.back() * last_power, first + harmonics.back(), first * plain + harmonic);
  const auto converged = [&](const State& s) {
    const auto& [power, factor, sum] = s;
    return !(power * (abs(factor) + 1) > tolerance() * abs(sum));
  };
  const auto add_term = [&](Int k, const State& s) {
    const auto& [power, factor, sum] = s;
    const Real step = 1 / (a + (k + (leading + 1)));
    const Real next_power = power * z * step;
    return State(next_power, factor + step, sum + next_power * (factor + step));
  };
  return std::get<2>(fold_until(max_terms, so_far, converged, add_term)) * (1 / a);
}

/// From Legendre's continued fraction for the upper tail, summed by Steed's method along with its derivative in a.
Real slope_by_fraction(Real a, Real z, Real log_z_less_digamma, Bool needed) {
  // A ratio and its derivative, the fraction's term, the slope's term, and the sum of those.
  using State = std::tuple<Real, Real, Real, Real, Real>;
  const Real excess = z + (1 - a);
  const auto converged = [&](const State& s) {
    const auto& [ratio, d_ratio, term, slope_term, sum] = s;
    return !(abs(term) * log_z_less_digamma + abs(slope_term) > tolerance() * sum);
  };
  const auto add_term = [&](Int k, const State& s) {
    const auto& [ratio, d_ratio, term, slope_term, sum] = s;
    const Real n = k + 1;
    const Real carry = n * (n - a) * ratio;
    const Real d_carry = n * (n - a) * d_ratio - n * ratio;
    const Real next = 1 / (excess + 2 * n - carry);
    const Real d_log_next = next * d_carry + next;
    const Real shrink = carry * next;
    const Real next_slope_term = shrink * slope_term + (d_carry * next + shrink * d_log_next) * term;
    return State(next, next * d_log_next, shrink * term, next_slope_term, sum + next_slope_term);
  };
  const Real first = select(needed, 1 / excess, 0);
  const Real sum = first * (log_z_less_digamma + first);
  return std::get<4>(fold_until(max_terms, State(first, first * first, first, sum, sum), converged, add_term));
}

/// The slope D solves D' - a expm1(t) D = digamma(a) - log(a) - t. Putting D = sum of f_k(t) / a^(k + 1) gives
/// f_0 = t / expm1(t), and f_(k+1) = (f_k' - f_k'(0)) / expm1(t). This sums their Taylor series, for |t| up to 1.
Real slope_by_expansion(Real a, Real t) {
  const std::size_t orders = is_single() ? 4 : 9;
  const std::size_t degree = is_single() ? 8 : 18;
  const std::size_t terms = degree + 2 * orders;             // each order uses up two
  const auto over_expm1 = [&](std::vector<double> series) {  // of a series already divided by t
    for (std::size_t n = 0; n < series.size(); ++n) {
      double factorial = 1;
      for (std::size_t j = 1; j <= n; ++j) series[n] -= series[n - j] / (factorial *= static_cast<double>(j + 1));
    }
    return series;
  };
  std::vector<std::vector<double>> by_power(degree + 1);
  std::vector<double> f(terms);
  f[0] = 1;
  for (std::size_t k = 0; k < orders; ++k) {
    f = over_expm1(f);
    for (std::size_t n = 0; n <= degree; ++n) by_power[n].push_back(f[n]);
    for (std::size_t n = 2; n < f.size(); ++n) f[n - 2] = static_cast<double>(n) * f[n];
    f.resize(f.size() - 2);
  }
  Real sum = 0;
  for (std::size_t n = degree + 1; n-- > 0;) sum = sum * t + polynomial(by_power[n], 1 / a);
  return sum * (1 / a);
}

}  // namespace

Real log_gamma_slope(Real a, Real t) {
  const Real z = a * exp(t);
  // From digamma(a + 1), since for small a the pole of digamma(a) would swamp the rest.
  const Real digamma_less_log_z = (log1p(1 / a) - log_minus_digamma(a + 1)) - t;
  const Bool is_central = a >= (is_single() ? 8 : 20) && abs(t) <= 1;
  // Above the mode the series loses digits, but it is the cheaper, and float64 has some to spare.
  const Bool is_upper = z > max(a + 1, 2) + (is_single() ? 0 : 4);
  const Real upper = slope_by_fraction(a, z, 1 / a - digamma_less_log_z, !is_central && is_upper);
  const Real lower = slope_by_series(a, z, digamma_less_log_z, !is_central && !is_upper);
  return select(is_central, slope_by_expansion(a, t), select(is_upper, upper, lower));
}

Real log_gamma_ratio(Real a) {
  return implicit::value(draw(a), [&](Real t) { return std::vector<Partial>{{a, log_gamma_slope(a, t) - 1 / a}}; });
}

void warn_if_tiny(const Arguments& arguments, Real concentration) {
  warn_unless(!(concentration < 1e-6),
              std::string(arguments.distribution) +
                  ": a concentration is below 1e-6, so fewer than one draw in a million "
                  "is far from 0. Its gradient rests on those draws, and cannot be trusted at an ordinary sample size.",
              arguments.place);
}

}  // namespace montegrad::distributions
