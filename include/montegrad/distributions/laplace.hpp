#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its density is exp(-|x - loc| / scale) / (2 scale).
class Laplace {
 public:
  static constexpr std::string_view name = "Laplace";
  Laplace(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

  friend Real kl_divergence(const Laplace& p, const Laplace& q);

 private:
  Real loc_, scale_;
  Place place_;
};

Real kl_divergence(const Laplace& p, const Laplace& q);

}  // namespace MONTEGRAD_API montegrad
