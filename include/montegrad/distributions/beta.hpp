#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its mean is concentration1 / (concentration1 + concentration0).
class Beta {
 public:
  static constexpr std::string_view name = "Beta";
  Beta(Real concentration1, Real concentration0, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {.low = 0, .high = 1}; }
  Real draw_latent() const;
  static Real from_latent(Real latent);
  Real latent_log_prob(Real latent) const;

  friend Real kl_divergence(const Beta& p, const Beta& q);

 private:
  Real concentration1_, concentration0_;
  Place place_;
};

Real kl_divergence(const Beta& p, const Beta& q);

}  // namespace MONTEGRAD_API montegrad
