#include "montegrad/distributions/gumbel.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Gumbel::Gumbel(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real Gumbel::draw() const { return Arguments{name, place_}.shifted(loc_, scale_, -log(-log(standard_uniform()))); }

Real Gumbel::log_prob(Real x) const {
  const Real z = (x - loc_) / scale_;
  return select_smooth(exp(-z) == infinity, -infinity, -z - exp(-z) - log(scale_));
}

Real Gumbel::entropy() const { return log(scale_) + (1 + std::numbers::egamma); }

Real kl_divergence(const Gumbel& p, const Gumbel& q) {
  const Real ratio = p.scale_ / q.scale_;
  const Real gap = (p.loc_ - q.loc_) / q.scale_;
  return gap + std::numbers::egamma * (ratio - 1) - log(ratio) + expm1(lgamma(1 + ratio) - gap);
}

MONTEGRAD_TAILS(Gumbel, Tails::from_above(-exp(-standardised(x, loc_, scale_)))
                            .swapped()
                            .unless(standardised(x, loc_, scale_) < (is_single() ? -88 : -709), false))

Real Gumbel::quantile(Real p) const { return with_ends({name, place_}, p, loc_ - scale_ * log(-log(p)), support()); }

}  // namespace montegrad
