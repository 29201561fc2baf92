// Matrix operations, in terms of the graph's arrays and loops. Matrices are by rows.
#pragma once

#include "host/ir/builder.hpp"

namespace montegrad::ir {

/// 0, 1, ..., size - 1
Id counting(Builder& b, int size);

/// Inside a loop of `count` steps: a value to carry, whose result has `row` from each step.
Id carry_rows(Builder& b, Id row, int count);

Id transposed(Builder& b, Id matrix, int rows);
Id product(Builder& b, Id left, Id right, int rows);

/// A square matrix with zeros above its diagonal, and the diagonal times `share`.
Id lower_part(Builder& b, Id square, double share = 1);
/// square + its transpose
Id symmetrised(Builder& b, Id square);

Id solve(Builder& b, Id lower, Id right, bool is_transposed);

}  // namespace montegrad::ir
