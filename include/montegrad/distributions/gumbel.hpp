#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its CDF is exp(-exp(-(x - loc) / scale)).
class Gumbel {
 public:
  static constexpr std::string_view name = "Gumbel";
  Gumbel(Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

  friend Real kl_divergence(const Gumbel& p, const Gumbel& q);

 private:
  Real loc_, scale_;
  Place place_;
};

Real kl_divergence(const Gumbel& p, const Gumbel& q);

}  // namespace MONTEGRAD_API montegrad
