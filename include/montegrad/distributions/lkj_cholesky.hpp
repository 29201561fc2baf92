#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The Cholesky factor of a correlation matrix, whose density is its determinant to the power concentration - 1.
class LKJCholesky {
 public:
  static constexpr std::string_view name = "LKJCholesky";
  /// It has from 2 to 1,024 rows.
  LKJCholesky(int size, Real concentration, Place place = Place::current());

  /// Of the elements below the diagonal.
  Real log_prob(const Matrix& x) const;
  static Support support() { return {.low = -1, .high = 1, .joint = Support::Joint::correlation_factor}; }
  int event_size() const { return size_; }
  Vector draw_latent() const;
  Matrix from_latent(const Vector& latent) const;
  Real latent_log_prob(const Vector& latent) const;

 private:
  Real shape_of_column(Real column) const { return concentration_ + (size_ - 2 - column) / 2; }
  Real log_density(const Vector& log_diagonal) const;

  int size_;
  Real concentration_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
