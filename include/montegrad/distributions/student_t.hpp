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
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  static Support support() { return {}; }
  Real draw() const;
  Vector draw_latent() const;
  static Real from_latent(const Vector& latent);
  Real latent_log_prob(const Vector& latent) const;

 private:
  Real df_, loc_, scale_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
