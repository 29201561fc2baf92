#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// An angle from -pi to pi, about `loc`. Its log_prob takes any angle.
class VonMises {
 public:
  static constexpr std::string_view name = "VonMises";
  VonMises(Real loc, Real concentration, Place place = Place::current());

  Real log_prob(Real x) const;
  static Support support();
  Real draw() const;

 private:
  Real loc_, concentration_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
