#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Independent normals, drawn and scored together. The scales are standard deviations.
class DiagonalNormal {
 public:
  static constexpr std::string_view name = "DiagonalNormal";
  DiagonalNormal(const Vector& loc, const Vector& scale, Place place = Place::current());

  Real log_prob(const Vector& x) const;
  Real entropy() const;
  static Support support() { return {}; }
  int event_size() const { return loc_.size(); }
  Vector draw() const;

  friend Real kl_divergence(const DiagonalNormal& p, const DiagonalNormal& q);

 private:
  Vector loc_, scale_;
  Place place_;
};

Real kl_divergence(const DiagonalNormal& p, const DiagonalNormal& q);

}  // namespace MONTEGRAD_API montegrad
