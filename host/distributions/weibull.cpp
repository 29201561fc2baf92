#include "montegrad/distributions/weibull.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"
#include "montegrad/distributions/gumbel.hpp"

namespace montegrad {

using namespace distributions;

Weibull::Weibull(Real scale, Real concentration, Place place)
    : scale_(Arguments{name, place}.positive(scale, "scale")),
      concentration_(Arguments{name, place}.positive(concentration, "concentration")),
      place_(place) {}

Real Weibull::draw_latent() const {
  Arguments{name, place_}.warn_if_unresolved(1 / concentration_);
  return log(scale_) + log(-log(standard_uniform())) / concentration_;
}

Real Weibull::from_latent(Real latent) { return positive_exp(latent); }

Real Weibull::latent_log_prob(Real latent) const {
  const Real t = concentration_ * (latent - log(scale_));
  return log(concentration_) + (t - exp(t)) - latent;
}

Real Weibull::log_prob(Real x) const {
  const Real at_zero = Arguments{name, place_}.at_edge(concentration_ - 1, -log(scale_) - x / scale_);
  return restrict_to_support(x >= 0 && x < infinity,
                             select_smooth(log(x) > -infinity, latent_log_prob(log(x)), at_zero), place_);
}

Real Weibull::entropy() const {
  return std::numbers::egamma * (1 - 1 / concentration_) + log(scale_ / concentration_) + 1;
}

/// Minus the log of a Weibull draw is a Gumbel draw.
Real kl_divergence(const Weibull& p, const Weibull& q) {
  return kl_divergence(Gumbel(-log(p.scale_), 1 / p.concentration_, p.place_),
                       Gumbel(-log(q.scale_), 1 / q.concentration_, q.place_));
}

MONTEGRAD_TAILS(Weibull, Tails::from_above(-exp(concentration_* log(x / scale_))).cut_off(x <= 0, x == infinity))

Real Weibull::quantile(Real p) const {
  return with_ends({name, place_}, p, scale_ * pow(-log1p(-p), 1 / concentration_), support());
}

}  // namespace montegrad
