#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The size of a Cauchy(0, scale) draw. It has no mean.
class HalfCauchy {
 public:
  static constexpr std::string_view name = "HalfCauchy";
  explicit HalfCauchy(Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {.low = 0}; }
  Real draw() const;

 private:
  Real scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
