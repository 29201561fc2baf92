#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// On the interval from `low` to `high`. It cannot be scored in either bound.
class Uniform {
 public:
  static constexpr std::string_view name = "Uniform";
  Uniform(Real low, Real high, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  Support support() const { return {low_, high_}; }
  Real draw() const;

  friend Real kl_divergence(const Uniform& p, const Uniform& q);

 private:
  Real low_, high_, width_;
  Place place_;
};

Real kl_divergence(const Uniform& p, const Uniform& q);

}  // namespace MONTEGRAD_API montegrad
