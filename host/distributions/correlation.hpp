#pragma once

#include "montegrad/values.hpp"

namespace montegrad::distributions {

/// The Cholesky factor of a correlation matrix, from its partial correlations. `free` has the atanh of each, row by row
/// below the diagonal.
struct CorrelationFactor {
  CorrelationFactor(int size, const Vector& free);

  static int free_size(int size) { return size * (size - 1) / 2; }

  Matrix factor() const;
  Vector log_diagonal() const;
  /// From `free` to the elements below the diagonal.
  Real log_jacobian() const;

 private:
  Matrix below_diagonal(const Vector& packed, Real on_diagonal) const;

  int size_;
  Vector free_;
  Vector log_rests_;  // of 1 - partial^2
  Matrix rests_;      // the same, in their places
};

}  // namespace montegrad::distributions
