#include "montegrad/distributions/normal.hpp"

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
Real Normal::draw() const { return Arguments{name, place_}.shifted(loc_, scale_, standard_normal()); }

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
