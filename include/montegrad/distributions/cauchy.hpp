#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// It has no mean, so only a bounded or slowly growing cost has an expectation.
class Cauchy {
 public:
  static constexpr std::string_view name = "Cauchy";
  Cauchy(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

  friend Real kl_divergence(const Cauchy& p, const Cauchy& q);

 private:
  Real loc_, scale_;
  Place place_;
};

Real kl_divergence(const Cauchy& p, const Cauchy& q);

}  // namespace MONTEGRAD_API montegrad
