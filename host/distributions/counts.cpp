#include "host/distributions/counts.hpp"

#include <functional>
#include <tuple>

#include "host/distributions/arguments.hpp"
#include "host/distributions/incomplete.hpp"
#include "host/distributions/special.hpp"

namespace montegrad::distributions {
namespace {

/// Below this mean the masses are summed; from it on, Hoermann's hat functions hold.
constexpr double rejection_from = 10;
constexpr int max_steps = 96;

/// Walks up the counts while a uniform is inside the tail beyond them. Uniforms are finest near 0, so a mean of 1e-9
/// still gets its rare ones. `ratio(k)` is mass(k) / mass(k - 1).
Real invert(Real log_mass_of_zero, const std::function<Real(Real)>& ratio, Bool needed) {
  const Real u = standard_uniform();
  const Real first_tail = select(needed, -expm1(log_mass_of_zero), 0);
  const Real negligible = first_tail * (is_single() ? 1e-8 : 1e-17);
  using State = std::tuple<Real, Real, Real>;  // the count, its mass, and the tail beyond it
  const auto arrived = [&](const State& s) { return !(u < std::get<2>(s) && std::get<1>(s) > negligible); };
  const auto step = [&](Int k, const State& s) {
    const Real mass = std::get<1>(s) * ratio(k + 1);
    return State(select(mass > 0, k + 1, k), mass, std::get<2>(s) - mass);
  };
  return std::get<0>(fold_until(max_steps, State(0, exp(log_mass_of_zero), first_tail), arrived, step));
}

/// The transformed-rejection hat of Hoermann's PTRS and BTRS (1993).
struct Hat {
  Real a, b, log_height, mean;
  double shift = 0;
};

/// Works with the distance from the mean, which is exact even where float32 cannot hold the count itself.
Real reject(const Hat& hat, Real highest, const std::function<Real(Real, Real)>& log_mass, Bool needed) {
  const Real whole = floor(hat.mean);
  const Real fraction = hat.mean - whole;
  using State = std::tuple<Real, Bool>;
  const auto propose = [&](Int /*attempt*/, const State& /*rejected*/) {
    const Real u = standard_uniform() - 0.5;
    const Real edge = 0.5 - abs(u);
    const Real offset = floor((2 * hat.a / edge + hat.b) * u + (fraction + hat.shift));
    const Real k = whole + offset;
    const Real log_hat = log(standard_uniform() / (hat.a / (edge * edge) + hat.b)) + hat.log_height;
    const Bool accepted = k >= 0 && k <= highest && log_hat <= log_mass(k, offset - fraction);
    return State(select(accepted, k, whole), accepted);
  };
  return std::get<0>(
      fold_until(max_steps, State(whole, !needed), [](const State& s) { return std::get<1>(s); }, propose));
}

Tails unless_certain(const Arguments& arguments, const Tails& tails, Bool is_above, Bool is_below, Real argument,
                     std::string_view name) {
  const auto checked = [&](Real tail) { return arguments.possible(tail, !is_above && !is_below, argument, name); };
  const Tails certain = tails.unless(is_above, is_below);
  return {checked(certain.below), checked(certain.above)};
}

}  // namespace

Real poisson_log_mass(Real k, Real mean, Real excess) {
  const Bool is_close = abs(excess) < 0.5 * k;
  // Kept off the pole where it is not used, or a mean that has rounded to 0 would be warned of.
  const Real shortfall = select_smooth(is_close, -excess / k, 0);
  const Real deviance = select_smooth(is_close, k * log1p_minus_x(shortfall), k * log(mean / k) + excess);
  return select_smooth(k == 0, -mean, deviance + (gamma_remainder(k) - log(k)));
}

/// Two Poisson counts, given their sum.
Real binomial_log_mass(Real k, Real failures, Real prob, Real excess) {
  const Real n = k + failures;
  return poisson_log_mass(k, n * prob, excess) + poisson_log_mass(failures, n * (1 - prob), -excess) -
         poisson_log_mass(n, n, 0);
}

Tails poisson_tails(const Arguments& arguments, Real k, Real rate) {
  const Real t = log(rate / (k + 1));
  return unless_certain(arguments, gamma_tails(arguments, k + 1, t).tails.swapped(), false, t == -infinity, rate,
                        "rate");
}

Tails binomial_tails(const Arguments& arguments, Real k, Real failures, Real prob) {
  const Real log_failure = log1p(-prob);
  const Tails tails = beta_tails(arguments, failures, k + 1, log_failure, log(prob)).tails;
  return unless_certain(arguments, tails, log_failure == -infinity, log(prob) == -infinity, prob, "prob");
}

Real draw_poisson(Real rate) {
  const Bool is_large = rate >= rejection_from;
  const Real b = 0.931 + 2.53 * sqrt(rate);
  const Hat hat{-0.059 + 0.02483 * b, b, log(1.1239 + 1.1328 / (b - 3.4)), rate, 0.43};
  const Real large = reject(
      hat, std::numeric_limits<float>::max(), [&](Real k, Real excess) { return poisson_log_mass(k, rate, excess); },
      is_large);
  return select(is_large, large, invert(-rate, [&](Real k) { return rate / k; }, !is_large));
}

Real draw_binomial(Real trials, Real prob) {
  const Real p = min(prob, 1 - prob);
  const Real mean = trials * p;
  const Bool is_large = mean >= rejection_from;
  const auto log_mass = [&](Real k, Real excess) { return binomial_log_mass(k, trials - k, p, excess); };
  const Real deviation = sqrt(mean * (1 - p));
  const Real b = 1.15 + 2.53 * deviation;
  const Real mode = floor(mean + p);
  const Hat hat{-0.0873 + 0.0248 * b + 0.01 * p, b, log((2.83 + 5.1 / b) * deviation) + log_mass(mode, mode - mean),
                mean, 0.5};
  const Real large = reject(hat, trials, log_mass, is_large);
  const Real small =
      invert(trials * log1p(-p), [&](Real k) { return (trials + 1 - k) / k * (p / (1 - p)); }, !is_large);
  const Real rarer = select(is_large, large, small);
  return select(prob > 0.5, trials - rarer, rarer);
}

}  // namespace montegrad::distributions
