#include "montegrad/distributions/dirichlet.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/standard_gamma.hpp"
#include "montegrad/distributions/gamma.hpp"

namespace montegrad {

using namespace distributions;

Dirichlet::Dirichlet(const Vector& concentration, Place place)
    : concentration_(Arguments{name, place}.positive(concentration, "concentration")), place_(place) {}

Vector Dirichlet::draw_latent() const {
  warn_if_tiny({name, place_}, min(concentration_));
  const Vector ratios =
      tabulate(concentration_.size(), [&](Int i) { return log_gamma_ratio(concentration_[i]); }, place_);
  return log_softmax(log(concentration_ / sum(concentration_)) + ratios);
}

Vector Dirichlet::from_latent(const Vector& latent) { return positive_exp(latent); }

Real Dirichlet::latent_log_prob(const Vector& latent) const {
  const Real total = sum(concentration_);
  const Vector t = latent - log(concentration_ / total);
  const Real remainders = sum(t.size(), [&](Int i) { return gamma_remainder(concentration_[i]); }, place_);
  return dot(concentration_, t - expm1(t), place_) + (remainders - gamma_remainder(total)) - sum(latent);
}

Real Dirichlet::log_prob(const Vector& x) const {
  Arguments{name, place_}.same_size(concentration_.size(), x.size(), "concentration and the argument of log_prob");
  // An element of 0 has a finite limit only at a concentration of 1, where any tiny value gives that limit.
  constexpr double lowest = -0x1p100;
  const Vector logs = max(log(x), lowest);
  const Vector is_zero = stop_gradient(floor(logs / lowest, place_));
  const Vector powers = is_zero * (concentration_ - 1);
  const Real finite = latent_log_prob(logs - lowest * is_zero - (is_single() ? 30 : 60) * is_zero);
  const Real limit = Arguments{name, place_}.still_at_edge(finite, max(is_zero) == 0, sum(powers));
  return restrict_to_support(min(x) >= 0 && sums_to_one(x),
                             select_smooth(max(powers) > 0, -infinity, select_smooth(min(powers) < 0, infinity, limit)),
                             place_);
}

Real Dirichlet::entropy() const {
  const Real total = sum(concentration_);
  const int size = concentration_.size();
  const Real parts = sum(
      size,
      [&](Int i) {
        const Real a = concentration_[i];
        return (a - 1) * log_minus_digamma(a) - gamma_remainder(a) + log(a / total);
      },
      place_);
  return parts + gamma_remainder(total) - (total - size) * log_minus_digamma(total);
}

Real kl_divergence(const Dirichlet& p, const Dirichlet& q) {
  const int size = p.concentration_.size();
  Arguments{Dirichlet::name, p.place_}.same_size(size, q.concentration_.size(), "the two sides of kl_divergence");
  // Independent gammas are a Dirichlet and its independent sum, and their divergences add.
  const auto between_gammas = [&](Real a, Real b) {
    return kl_divergence(Gamma(a, 1, p.place_), Gamma(b, 1, q.place_));
  };
  return sum(
             size, [&](Int i) { return between_gammas(p.concentration_[i], q.concentration_[i]); }, p.place_) -
         between_gammas(sum(p.concentration_), sum(q.concentration_));
}

}  // namespace montegrad
