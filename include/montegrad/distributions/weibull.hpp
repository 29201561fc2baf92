#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its upper tail is exp(-(x / scale)^concentration).
class Weibull {
 public:
  static constexpr std::string_view name = "Weibull";
  Weibull(Real scale, Real concentration, Place place = Place::current());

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

  friend Real kl_divergence(const Weibull& p, const Weibull& q);

 private:
  Real scale_, concentration_;
  Place place_;
};

Real kl_divergence(const Weibull& p, const Weibull& q);

}  // namespace MONTEGRAD_API montegrad
