#include "montegrad/distributions/beta.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/incomplete.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/standard_gamma.hpp"
#include "montegrad/distributions/dirichlet.hpp"

namespace montegrad {

using namespace distributions;

Beta::Beta(Real concentration1, Real concentration0, Place place)
    : concentration1_(Arguments{name, place}.positive(concentration1, "concentration1")),
      concentration0_(Arguments{name, place}.positive(concentration0, "concentration0")),
      place_(place) {}

namespace {

Real log_density(Real a, Real b, Real log_x, Real log_rest) {
  return log_beta_density(a, b, log_x, log_rest) - log_x - log_rest;
}

}  // namespace

Real Beta::draw_latent() const {
  warn_if_tiny({name, place_}, min(concentration1_, concentration0_));
  const Real first = log_gamma_ratio(concentration1_);
  return log(concentration1_ / concentration0_) + (first - log_gamma_ratio(concentration0_));
}

Real Beta::from_latent(Real latent) { return open_sigmoid(latent); }
Real Beta::latent_log_prob(Real latent) const {
  return log_density(concentration1_, concentration0_, -softplus(-latent), -softplus(latent));
}

Real Beta::log_prob(Real x) const {
  const Arguments arguments{name, place_};
  const Real a = concentration1_;
  const Real b = concentration0_;
  const Real log_x = log(x);
  const Real log_rest = log1p(-x);
  const Real at_edge = select_smooth(x < 0.5, arguments.at_edge(a - 1, log(b) + (b - 1) * log_rest),
                                     arguments.at_edge(b - 1, log(a) + (a - 1) * log_x));
  const Real density = select_smooth(log_x + log_rest > -infinity, log_density(a, b, log_x, log_rest), at_edge);
  return restrict_to_support(x >= 0 && x <= 1, density, place_);
}

Real Beta::entropy() const { return Dirichlet({concentration1_, concentration0_}, place_).entropy(); }

Real kl_divergence(const Beta& p, const Beta& q) {
  return kl_divergence(Dirichlet({p.concentration1_, p.concentration0_}, p.place_),
                       Dirichlet({q.concentration1_, q.concentration0_}, q.place_));
}

MONTEGRAD_TAILS(
    Beta, beta_tails({name, place_}, concentration1_, concentration0_, log(x), log1p(-x)).tails.unless(x <= 0, x >= 1))

Real Beta::quantile(Real p) const {
  const Arguments arguments{name, place_};
  const auto at = [&](Real t) {
    return beta_tails(arguments, concentration1_, concentration0_, -softplus(-t), -softplus(t));
  };
  const Real t = solve_quantile(p, at, log(concentration1_ / concentration0_), -infinity, infinity, place_);
  return with_ends(arguments, p, sigmoid(t), support());
}

}  // namespace montegrad
