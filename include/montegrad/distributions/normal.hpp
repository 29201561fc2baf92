#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The scale is the standard deviation.
class Normal {
 public:
  static constexpr std::string_view name = "Normal";
  Normal(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

  friend Real kl_divergence(const Normal& p, const Normal& q);

 private:
  Real loc_, scale_;
  Place place_;
};

/// KL(p || q) = E_p[log p - log q], here and for the other families.
Real kl_divergence(const Normal& p, const Normal& q);

}  // namespace MONTEGRAD_API montegrad
