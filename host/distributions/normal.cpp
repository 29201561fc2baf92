#include "montegrad/distributions/normal.hpp"

#include <cmath>

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Normal::Normal(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real Normal::log_prob(Real x) const {
  return -0.5 * square((x - loc_) * (1 / scale_)) - (log(scale_) + half_log_two_pi);
}
Real Normal::entropy() const { return log(scale_) + (0.5 + half_log_two_pi); }

Real Normal::draw() const {
  const Real x = Arguments{name, place_}.shifted(loc_, scale_, standard_normal());
  if (detail::scoring_asked() != Scoring::measure_valued) return x;
  // The density's slope in loc is a difference of two Rayleigh laws, and in the scale, a two-sided Maxwell law less a
  // normal. A Maxwell variate times a uniform one is normal, which couples the two.
  const Real rayleigh = scale_ * sqrt(-2 * log(standard_uniform()));
  const Real normal = standard_normal();
  const Real size = scale_ * sqrt(square(normal) - 2 * log(standard_uniform()));
  const Real maxwell = select_smooth(normal < 0, -size, size);
  const Real in_loc =
      detail::contrasted(x, loc_, std::exp(-half_log_two_pi) / scale_, loc_ + rayleigh, loc_ - rayleigh);
  return detail::contrasted(in_loc, scale_, 1 / scale_, loc_ + maxwell, loc_ + maxwell * standard_uniform());
}

Real kl_divergence(const Normal& p, const Normal& q) {
  const Real log_ratio = log(p.scale_ / q.scale_);
  return 0.5 * (expm1(2 * log_ratio) + square((p.loc_ - q.loc_) / q.scale_)) - log_ratio;
}

Real Normal::cdf(Real x) const { return 0.5 * erfc(standardised(x, loc_, scale_) / -std::numbers::sqrt2); }
Real Normal::log_cdf(Real x) const { return Tails::of_normal(standardised(x, loc_, scale_)).below; }
Real Normal::log_survival(Real x) const { return Tails::of_normal(standardised(x, loc_, scale_)).above; }

Real Normal::quantile(Real p) const {
  const Real standard = select_smooth(p < 0.5, normal_quantile(p), -normal_quantile(exp(log1p(-p))));
  return with_ends({name, place_}, p, loc_ + scale_ * standard, support());
}

}  // namespace montegrad
