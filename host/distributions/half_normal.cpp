#include "montegrad/distributions/half_normal.hpp"

#include <cmath>

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

HalfNormal::HalfNormal(Real scale, Place place)
    : scale_(Arguments{name, place}.positive(scale, "scale")), place_(place) {}

Real HalfNormal::draw() const { return -scale_ * normal_quantile(0.5 * standard_uniform()); }

Real HalfNormal::log_prob(Real x) const {
  const Real inside = -0.5 * square(x * (1 / scale_)) - (log(scale_) + (half_log_two_pi - std::numbers::ln2));
  return restrict_to_support(x >= 0, inside, place_);
}

Real HalfNormal::entropy() const { return log(scale_) + (0.5 + half_log_two_pi - std::numbers::ln2); }

MONTEGRAD_TAILS(HalfNormal,
                [](Real z) {
                  return Tails::from_both(log(erf(z)), log(erfc(z)));
                }(standardised(x, 0, scale_* std::numbers::sqrt2))
                    .cut_off(x <= 0, x == infinity))

Real HalfNormal::quantile(Real p) const {
  const Real t = p * std::sqrt(std::numbers::pi / 2);
  const Real near_zero = t * (1 + square(t) * (1.0 / 6 + square(t) * (7.0 / 120 + square(t) * (127.0 / 5040))));
  const Real standard = select_smooth(p < 0.03, near_zero, -normal_quantile(0.5 * exp(log1p(-p))));
  return with_ends({name, place_}, p, scale_ * standard, support());
}

}  // namespace montegrad
