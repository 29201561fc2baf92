#pragma once

#include <cstddef>

namespace montegrad::kernels::simd {

/// Each row in turn becomes (itself - the sum of factor(i, k) * row k, over those before it) / factor(i, i). The result
/// has the same bits at any width of vector.
struct Substitution {
  /// The rows have room for a multiple of this many elements.
  static constexpr std::ptrdiff_t row_multiple = 16;

  void* rows;
  std::ptrdiff_t count, width, row_step;
  /// Without factors, the rows are the upper triangle of a symmetric matrix, and become that of its Cholesky factor.
  const void* factors;
  std::ptrdiff_t down, across;
  bool is_wide;
};

void substitute(const Substitution& s);

}  // namespace montegrad::kernels::simd
