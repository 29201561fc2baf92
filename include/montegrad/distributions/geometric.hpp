#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The failures before the first success, as a Real.
class Geometric {
 public:
  static constexpr std::string_view name = "Geometric";
  static Geometric from_prob(Real prob, Place place = Place::current());
  static Geometric from_logit(Real logit, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {.low = 0, .discrete = true}; }
  Real draw() const;

  friend Real kl_divergence(const Geometric& p, const Geometric& q);

 private:
  Geometric(Real prob, Place place) : prob_(prob), place_(place) {}

  Real prob_;
  Place place_;
};

Real kl_divergence(const Geometric& p, const Geometric& q);

}  // namespace MONTEGRAD_API montegrad
