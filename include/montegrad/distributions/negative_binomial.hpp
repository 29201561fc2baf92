#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The successes before `failures` failures, as a Real. `failures` need not be whole.
class NegativeBinomial {
 public:
  static constexpr std::string_view name = "NegativeBinomial";
  static NegativeBinomial from_prob(Real failures, Real prob, Place place = Place::current());
  static NegativeBinomial from_logit(Real failures, Real logit, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  static Support support() { return {.low = 0, .discrete = true}; }
  Real draw() const;

 private:
  NegativeBinomial(Real failures, Real prob, Place place) : failures_(failures), prob_(prob), place_(place) {}

  Real failures_, prob_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
