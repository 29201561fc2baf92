#include "montegrad/distributions/cauchy.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Cauchy::Cauchy(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real Cauchy::draw() const {
  // The angle is measured from the nearer pole, where the tails are.
  const Real u = standard_uniform();
  const Real angle = std::numbers::pi * min(u, 1 - u);
  const Real size = cos(angle) / sin(angle);
  return Arguments{name, place_}.shifted(loc_, scale_, select(u < 0.5, -size, size));
}

Real Cauchy::log_prob(Real x) const { return -log1p_square((x - loc_) / scale_) - log(std::numbers::pi * scale_); }
Real Cauchy::entropy() const { return log(4 * std::numbers::pi * scale_); }

Real kl_divergence(const Cauchy& p, const Cauchy& q) {
  return log1p((square(p.scale_ - q.scale_) + square(p.loc_ - q.loc_)) / (4 * p.scale_ * q.scale_));
}

MONTEGRAD_TAILS(Cauchy,
                [](Real z) {
                  return Tails::from_smaller(z < 0, log(arc_cotangent(select_smooth(z < 0, -z, z)) / std::numbers::pi));
                }(standardised(x, loc_, scale_))
                    .unless(x == -infinity, x == infinity))

Real Cauchy::quantile(Real p) const {
  const Real angle = std::numbers::pi * select_smooth(p < 0.5, p, 1 - p);
  const Real size = cos(angle) / sin(angle);
  return with_ends({name, place_}, p, loc_ + scale_ * select_smooth(p < 0.5, -size, size), support());
}

}  // namespace montegrad
