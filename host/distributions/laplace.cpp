#include "montegrad/distributions/laplace.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Laplace::Laplace(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real Laplace::draw() const {
  const Real u = standard_uniform();
  const Real size = -log(2 * min(u, 1 - u));
  return Arguments{name, place_}.shifted(loc_, scale_, select(u < 0.5, -size, size));
}

Real Laplace::log_prob(Real x) const { return -abs(x - loc_) / scale_ - log(2 * scale_); }
Real Laplace::entropy() const { return 1 + log(2 * scale_); }

Real kl_divergence(const Laplace& p, const Laplace& q) {
  const Real gap = abs(p.loc_ - q.loc_);
  return (p.scale_ * exp(-gap / p.scale_) + gap) / q.scale_ - log(p.scale_ / q.scale_) - 1;
}

MONTEGRAD_TAILS(Laplace, [](Real z) {
  return Tails::from_smaller(z < 0, select_smooth(z < 0, z, -z) - std::numbers::ln2);
}(standardised(x, loc_, scale_)))

Real Laplace::quantile(Real p) const {
  const Real standard = select_smooth(p < 0.5, log(2 * p), -log(2 * (1 - p)));
  return with_ends({name, place_}, p, loc_ + scale_ * standard, support());
}

}  // namespace montegrad
