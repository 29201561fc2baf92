#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The reciprocal of a Gamma(concentration, scale) draw. Its mean is scale / (concentration - 1).
class InverseGamma {
 public:
  static constexpr std::string_view name = "InverseGamma";
  InverseGamma(Real concentration, Real scale, Place place = Place::current());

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

 private:
  Real concentration_, scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
