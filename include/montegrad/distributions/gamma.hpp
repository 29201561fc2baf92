#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its mean is concentration / rate.
class Gamma {
 public:
  static constexpr std::string_view name = "Gamma";
  Gamma(Real concentration, Real rate, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {.low = 0}; }
  Real draw_latent() const;
  static Real from_latent(Real latent);
  Real latent_log_prob(Real latent) const;

  friend Real kl_divergence(const Gamma& p, const Gamma& q);

 private:
  Real concentration_, rate_;
  Place place_;
};

Real kl_divergence(const Gamma& p, const Gamma& q);

}  // namespace MONTEGRAD_API montegrad
