#include "montegrad/distributions/half_cauchy.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

namespace {

constexpr double right_angle = std::numbers::pi / 2;

/// tan(right_angle * p), which keeps its digits at both ends.
Real tangent_of_share(Real p) { return sin(right_angle * p) / sin(right_angle * (1 - p)); }

Tails half_cauchy_tails(Real z) {
  return Tails::from_smaller(z < 1, log(arc_cotangent(select_smooth(z < 1, 1 / z, z)) / right_angle));
}

}  // namespace

HalfCauchy::HalfCauchy(Real scale, Place place)
    : scale_(Arguments{name, place}.positive(scale, "scale")), place_(place) {}

Real HalfCauchy::draw() const { return scale_ / tangent_of_share(standard_uniform()); }

Real HalfCauchy::log_prob(Real x) const {
  return restrict_to_support(x >= 0, -log1p_square(x / scale_) - log(right_angle * scale_), place_);
}

Real HalfCauchy::entropy() const { return log(2 * std::numbers::pi * scale_); }

MONTEGRAD_TAILS(HalfCauchy, half_cauchy_tails(standardised(x, 0, scale_)).cut_off(x <= 0, x == infinity))

Real HalfCauchy::quantile(Real p) const {
  return with_ends({name, place_}, p, scale_ * tangent_of_share(p), support());
}

}  // namespace montegrad
