#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// tanh of Normal(loc, scale), for bounded actions. Use `sample_with_log_prob`: tanh soon rounds to 1.
class TanhNormal {
 public:
  static constexpr std::string_view name = "TanhNormal";
  TanhNormal(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  static Support support() { return {.low = -1, .high = 1}; }
  Real draw_latent() const;
  static Real from_latent(Real latent);
  Real latent_log_prob(Real latent) const;

 private:
  Real loc_, scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
