#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Normal(loc, scale) given low <= x <= high. A bound may be infinite. It cannot be scored in either bound.
class TruncatedNormal {
 public:
  static constexpr std::string_view name = "TruncatedNormal";
  TruncatedNormal(Real loc, Real scale, Real low, Real high, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  Support support() const { return {low_, high_}; }
  Real draw() const;

 private:
  /// How far the log density has fallen from the mode.
  Real drop(Real x) const;

  Real loc_, scale_, low_, high_;
  // In standard units, mirrored if need be so that most of the window is above 0.
  Real direction_, near_bound_, start_, width_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
