#include "montegrad/distributions/tanh_normal.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"
#include "montegrad/distributions/normal.hpp"

namespace montegrad {

using namespace distributions;

TanhNormal::TanhNormal(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real TanhNormal::draw_latent() const { return Arguments{name, place_}.shifted(loc_, scale_, standard_normal()); }
Real TanhNormal::from_latent(Real latent) { return open_tanh(latent); }

Real TanhNormal::latent_log_prob(Real latent) const {
  const Real log_slope = log_logistic_density(2 * latent) + 2 * std::numbers::ln2;  // of 1 - tanh^2
  return Normal(loc_, scale_, place_).log_prob(latent) - log_slope;
}

Real TanhNormal::log_prob(Real x) const {
  return restrict_to_support(abs(x) < 1, latent_log_prob(0.5 * (log1p(x) - log1p(-x))), place_);
}

MONTEGRAD_TAILS(TanhNormal,
                Tails::of_normal(select_smooth(abs(x) >= 1, 0, 0.5 * (log1p(x) - log1p(-x)) - loc_) / scale_)
                    .unless(x <= -1, x >= 1))

Real TanhNormal::quantile(Real p) const {
  return with_ends({name, place_}, p, tanh(Normal(loc_, scale_, place_).quantile(p)), support());
}

}  // namespace montegrad
