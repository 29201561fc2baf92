#include "montegrad/distributions/von_mises.hpp"

#include "host/distributions/arguments.hpp"

namespace montegrad {

using namespace distributions;

namespace {

/// log(I0(x)) - x, for the modified Bessel function.
Real log_scaled_bessel(Real x) {
  constexpr double asymptotic_from = 18;
  const Bool is_large = x > asymptotic_from;
  const Real quarter_square = square(select_smooth(is_large, 0, x)) / 4,
             large = select_smooth(is_large, x, asymptotic_from);
  Real series = 1, asymptotic = 1;
  for (int k = is_single() ? 24 : 36; k > 0; --k) series = 1 + series * quarter_square * (1.0 / (k * k));
  for (int k = is_single() ? 5 : 18; k > 0; --k)
    asymptotic = 1 + asymptotic * (1 / large) * ((2 * k - 1) * (2 * k - 1) / (8.0 * k));
  return select_smooth(is_large, log(asymptotic) - 0.5 * log(large) - half_log_two_pi, log(series) - x);
}

Real drop_from_mode(Real concentration, Real angle) { return 2 * concentration * square(sin(angle / 2)); }

}  // namespace

VonMises::VonMises(Real loc, Real concentration, Place place)
    : loc_(loc), concentration_(Arguments{name, place}.positive(concentration, "concentration")), place_(place) {}

Support VonMises::support() { return {-std::numbers::pi, std::numbers::pi}; }

Real VonMises::log_prob(Real x) const {
  return -drop_from_mode(concentration_, x - loc_) - (log_scaled_bessel(concentration_) + 2 * half_log_two_pi);
}

/// Since sin(t / 2) >= t / pi, a normal lies over the density. It accepts over 2 / pi of the time; below a
/// concentration of 1, a uniform accepts over 0.46.
Real VonMises::draw() const {
  using std::numbers::pi;
  constexpr int max_steps = 128;
  const Bool is_flat = concentration_ < 1;
  using State = std::tuple<Real, Bool>;
  const auto propose = [&](Int /*attempt*/, const State& /*rejected*/) {
    const Real u = standard_uniform(), normal = normal_quantile(u);
    const Real angle = select_smooth(is_flat, pi * (2 * u - 1), normal * pi / (2 * sqrt(concentration_)));
    const Real log_chance = select_smooth(is_flat, 0, square(normal) / 2) - drop_from_mode(concentration_, angle);
    return State(angle, abs(angle) <= pi && log(standard_uniform()) < log_chance);
  };
  const Real angle = loc_ + std::get<0>(fold_until(
                                max_steps, State(0, false), [](const State& s) { return std::get<1>(s); }, propose));
  return Arguments{name, place_}.finite(angle - 2 * pi * floor(angle / (2 * pi) + 0.5), loc_, "loc");
}

}  // namespace montegrad
