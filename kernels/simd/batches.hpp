// The host's work on the rows of a run's batches, which for a GPU can take as long as its kernel. Each gives the same
// bits on every instruction set.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/simd/tile.hpp"

namespace montegrad::kernels::simd {

/// A table that is stored by columns has room for a multiple of this many batches in each.
constexpr int column_multiple = 8;

bool all_finite(std::span<const double> values);

/// For a tile of doubles whose lanes are batches, with a row of `Tile::batch_totals` each. `out` gets the totals from
/// column setting on, times the row in[0].
Routine read_totals_routine();
/// in[0] goes to `Tile::outputs`, which is stored by columns, from column setting on.
Routine write_outputs_routine();

struct BatchWeight {
  double in_mean, in_variance;
};

/// Every batch but the last has the same weight.
struct BatchTable {
  const double* first;
  std::ptrdiff_t batch_step, column_step;  // one of them is 1
  int batches;
  BatchWeight usual, last;
};

struct Moments {
  double mean, variance;
  double fourth;  // the sum of the squares of the batches' parts in the variance
};

/// Of the first `out.size()` columns.
void find_moments(const BatchTable& table, std::span<Moments> out);

}  // namespace montegrad::kernels::simd
