#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Draws a count, as a Real.
class Poisson {
 public:
  static constexpr std::string_view name = "Poisson";
  explicit Poisson(Real rate, Place place = Place::current());
  static Poisson from_log_rate(Real log_rate, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  static Support support() { return {.low = 0, .discrete = true}; }
  Real draw() const;

  friend Real kl_divergence(const Poisson& p, const Poisson& q);

 private:
  Real rate_;
  Place place_;
};

Real kl_divergence(const Poisson& p, const Poisson& q);

}  // namespace MONTEGRAD_API montegrad
