// The derivatives of Op::cholesky and Op::solve, in both modes. With A = L L' and H for "the lower part, with half the
// diagonal",
//
//   dL = L H(inv(L) dA inv(L)'),    and for L X = B,    dX = inv(L) (dB - dL X).
#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

Id rate_of_factor(Builder& b, Id factor, Id rate_of_matrix);
Id adjoint_of_factored(Builder& b, Id factor, Id adjoint);

/// What the rate of the triangular matrix takes from that of the right-hand side.
Id rate_of_product(Builder& b, Id rate_of_lower, Id solution, bool is_transposed);
Id adjoint_of_lower(Builder& b, int side, Id solution, Id adjoint_of_right, bool is_transposed);

}  // namespace montegrad::passes
