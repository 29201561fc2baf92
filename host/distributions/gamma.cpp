#include "montegrad/distributions/gamma.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/incomplete.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/standard_gamma.hpp"

namespace montegrad {

using namespace distributions;

Gamma::Gamma(Real concentration, Real rate, Place place)
    : concentration_(Arguments{name, place}.positive(concentration, "concentration")),
      rate_(Arguments{name, place}.positive(rate, "rate")),
      place_(place) {}

Real Gamma::draw_latent() const {
  const Arguments arguments{name, place_};
  warn_if_tiny(arguments, concentration_);
  const Real log_mean = log(concentration_ / rate_);
  arguments.warn_if_unresolved(1 / (sqrt(concentration_) * max(abs(log_mean), 1)));
  return log_mean + log_gamma_ratio(concentration_);
}

Real Gamma::from_latent(Real latent) { return positive_exp(latent); }

Real Gamma::latent_log_prob(Real latent) const {
  return log_gamma_density(concentration_, latent - log(concentration_ / rate_)) - latent;
}

Real Gamma::log_prob(Real x) const {
  const Real log_over_mean = log(x * (rate_ / concentration_));
  const Real inside = log_gamma_density(concentration_, log_over_mean) - log(x);
  const Real at_zero = Arguments{name, place_}.at_edge(concentration_ - 1, log(rate_) - rate_ * x);
  return restrict_to_support(x >= 0 && x < infinity, select_smooth(log(x) > -infinity, inside, at_zero), place_);
}

Real Gamma::entropy() const {
  return (concentration_ - 1) * log_minus_digamma(concentration_) - gamma_remainder(concentration_) +
         log(concentration_ / rate_);
}

Real kl_divergence(const Gamma& p, const Gamma& q) {
  const Real a = p.concentration_;
  const Real b = q.concentration_;
  const Real log_ratio_of_means = log(a / p.rate_ * (q.rate_ / b));
  return gamma_remainder(a) - (a - b) * log_minus_digamma(a) - log_gamma_density(b, log_ratio_of_means);
}

MONTEGRAD_TAILS(Gamma, gamma_tails({name, place_}, concentration_, log(x*(rate_ / concentration_)))
                           .tails.unless(x <= 0, x == infinity))

Real Gamma::quantile(Real p) const {
  const Arguments arguments{name, place_};
  const auto at = [&](Real t) { return gamma_tails(arguments, concentration_, t); };
  const Real t = solve_quantile(p, at, 0, -infinity, log(2 + 2000 / concentration_), place_);
  return with_ends(arguments, p, concentration_ / rate_ * exp(t), support());
}

}  // namespace montegrad
