#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its mean is 1 / rate.
class Exponential {
 public:
  static constexpr std::string_view name = "Exponential";
  explicit Exponential(Real rate, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {.low = 0}; }
  Real draw() const;

  friend Real kl_divergence(const Exponential& p, const Exponential& q);

 private:
  Real rate_;
  Place place_;
};

Real kl_divergence(const Exponential& p, const Exponential& q);

}  // namespace MONTEGRAD_API montegrad
