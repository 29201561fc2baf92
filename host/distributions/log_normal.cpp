#include "montegrad/distributions/log_normal.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"
#include "montegrad/distributions/normal.hpp"

namespace montegrad {

using namespace distributions;

LogNormal::LogNormal(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real LogNormal::draw_latent() const { return Arguments{name, place_}.shifted(loc_, scale_, standard_normal()); }
Real LogNormal::from_latent(Real latent) { return positive_exp(latent); }
Real LogNormal::latent_log_prob(Real latent) const { return Normal(loc_, scale_, place_).log_prob(latent) - latent; }
Real LogNormal::log_prob(Real x) const { return restrict_to_support(x > 0, latent_log_prob(log(x)), place_); }
Real LogNormal::entropy() const { return Normal(loc_, scale_, place_).entropy() + loc_; }

Real kl_divergence(const LogNormal& p, const LogNormal& q) {
  return kl_divergence(Normal(p.loc_, p.scale_, p.place_), Normal(q.loc_, q.scale_, q.place_));
}

MONTEGRAD_TAILS(LogNormal, Tails::of_normal((log(select_smooth(x <= 0 || x == infinity, 1, x)) - loc_) / scale_)
                               .unless(x <= 0, x == infinity))

Real LogNormal::quantile(Real p) const {
  return with_ends({name, place_}, p, exp(Normal(loc_, scale_, place_).quantile(p)), support());
}

}  // namespace montegrad
