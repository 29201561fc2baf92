#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Draws the Int 1 or 0.
class Bernoulli {
 public:
  static constexpr std::string_view name = "Bernoulli";
  static Bernoulli from_logit(Real logit, Place place = Place::current());
  static Bernoulli from_prob(Real prob, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return Support::finite(2); }
  Int draw_latent() const;
  static Int from_latent(Int latent) { return latent; }
  Real latent_log_prob(Real latent) const;

  friend Real kl_divergence(const Bernoulli& p, const Bernoulli& q);

 private:
  Bernoulli(Real argument, bool is_logit, Place place) : argument_(argument), is_logit_(is_logit), place_(place) {}
  Real mass(bool outcome) const;

  Real argument_;
  bool is_logit_;
  Place place_;
};

Real kl_divergence(const Bernoulli& p, const Bernoulli& q);

}  // namespace MONTEGRAD_API montegrad
