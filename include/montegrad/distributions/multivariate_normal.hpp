#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Its covariance is L times the transpose of L. Only the lower triangle of `cholesky`, L, is read.
class MultivariateNormal {
 public:
  static constexpr std::string_view name = "MultivariateNormal";
  MultivariateNormal(const Vector& loc, const Matrix& cholesky, Place place = Place::current());

  Real log_prob(const Vector& x) const;
  Real entropy() const;
  static Support support() { return {}; }
  int event_size() const { return loc_.size(); }
  Vector draw() const;

  friend Real kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q);

 private:
  /// The y with L y = x.
  Vector whiten(const Vector& x) const;

  Vector loc_, diagonal_;
  Matrix lower_;  // without the diagonal
  Place place_;
};

Real kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q);

}  // namespace MONTEGRAD_API montegrad
