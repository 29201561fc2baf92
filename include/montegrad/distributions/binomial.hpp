#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The successes in `trials`, as a Real. `trials` has no gradient, so it must not be a Param.
class Binomial {
 public:
  static constexpr std::string_view name = "Binomial";
  static Binomial from_prob(Real trials, Real prob, Place place = Place::current());
  static Binomial from_logit(Real trials, Real logit, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Support support() const { return {.low = 0, .high = trials_, .discrete = true}; }
  Real draw() const;

  friend Real kl_divergence(const Binomial& p, const Binomial& q);

 private:
  Binomial(Real trials, Real prob, Place place) : trials_(trials), prob_(prob), place_(place) {}

  Real trials_, prob_;
  Place place_;
};

Real kl_divergence(const Binomial& p, const Binomial& q);

}  // namespace MONTEGRAD_API montegrad
