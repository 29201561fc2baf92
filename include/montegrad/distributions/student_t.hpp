#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// loc + scale times Student's t with `df` degrees of freedom.
class StudentT {
 public:
  static constexpr std::string_view name = "StudentT";
  StudentT(Real df, Real loc, Real scale, Place place = Place::current());

  Real log_prob(Real x) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;

 private:
  Real df_, loc_, scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
