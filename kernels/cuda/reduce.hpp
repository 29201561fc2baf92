// The step after a model's kernel, which leaves one row of totals for each segment. These functions enqueue work on a
// cudaStream_t, and neither allocate nor wait. They throw what Thrust throws.
#pragma once

#include <cstddef>

#include "kernels/cuda/limbs.hpp"

namespace montegrad::kernels::cuda {

struct RowSums {
  const double* rows = nullptr;
  std::ptrdiff_t row_stride = 0;
  int rows_per_sum = 0;  // a power of two
  int sums = 0;
  int columns = 0;
  double* result = nullptr;
  double* spare = nullptr;  // for `spare_rows(sums * rows_per_sum)` rows
};

constexpr int max_rows_at_once = 128;
constexpr std::ptrdiff_t spare_rows(std::ptrdiff_t rows) { return 2 * rows / max_rows_at_once; }

/// Sums each run of rows by the tree of neighbouring pairs: (0 + 1) + (2 + 3), and so on.
void sum_rows(RowSums job, void* stream);

struct ExactTotals {
  const long long* limbs = nullptr;  // by segment, limb and column
  LimbFormat format{};
  int segments = 0;
  int columns = 0;
  double* result = nullptr;
};

/// Sums the limbs of each total into a double.
void sum_limbs(const ExactTotals& job, void* stream);

}  // namespace montegrad::kernels::cuda
