#include "montegrad/distributions/inverse_gamma.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/incomplete.hpp"
#include "host/distributions/special.hpp"
#include "montegrad/distributions/gamma.hpp"

namespace montegrad {

using namespace distributions;

InverseGamma::InverseGamma(Real concentration, Real scale, Place place)
    : concentration_(Arguments{name, place}.positive(concentration, "concentration")),
      scale_(Arguments{name, place}.positive(scale, "scale")),
      place_(place) {}

Real InverseGamma::draw_latent() const { return -Gamma(concentration_, scale_, place_).draw_latent(); }
Real InverseGamma::from_latent(Real latent) { return positive_exp(latent); }

Real InverseGamma::latent_log_prob(Real latent) const {
  return log_gamma_density(concentration_, log(scale_ / concentration_) - latent) - latent;
}

Real InverseGamma::log_prob(Real x) const {
  return restrict_to_support(log(max(x, 0)) > -infinity && x < infinity, latent_log_prob(log(x)), place_);
}

Real InverseGamma::entropy() const {
  return (concentration_ + 1) * log_minus_digamma(concentration_) - gamma_remainder(concentration_) +
         log(scale_ / concentration_);
}

MONTEGRAD_TAILS(InverseGamma, gamma_tails({name, place_}, concentration_, log(scale_ / concentration_) - log(x))
                                  .tails.swapped()
                                  .unless(x <= 0, x == infinity))

Real InverseGamma::quantile(Real p) const {
  const Arguments arguments{name, place_};
  const auto at = [&](Real t) {
    const auto [tails, log_density] = gamma_tails(arguments, concentration_, -t);
    return TailsAndDensity{tails.swapped(), log_density};
  };
  const Real t = solve_quantile(p, at, 0, -log(2 + 2000 / concentration_), infinity, place_);
  return with_ends(arguments, p, scale_ / concentration_ * exp(t), support());
}

}  // namespace montegrad
