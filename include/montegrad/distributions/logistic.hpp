#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its CDF is sigmoid((x - loc) / scale).
class Logistic {
 public:
  static constexpr std::string_view name = "Logistic";
  Logistic(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

 private:
  Real loc_, scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
