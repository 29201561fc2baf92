// What the kernels of array programs are made of. Every sum has an order that follows from its shape alone.
#pragma once

#include "kernels/cuda/array_launch.hpp"
#include "kernels/cuda/draws.cuh"
#include "kernels/ops.hpp"

namespace montegrad::kernels::cuda {

constexpr int most_per_thread = 4;  // of a product's rows, and of its columns
using ProductMemory = double[2 * product_side * (most_per_thread * product_side + 1)];

/// Every thread of the block calls it.
MONTEGRAD_INLINE bool any_in_block(bool x) {
  __shared__ int votes[array_block / warp_size];
  const bool in_warp = any_lane(x);
  if (lane() == 0) votes[threadIdx.x / warp_size] = in_warp;
  __syncthreads();
  int any = 0;
  each<array_block / warp_size>([&](int k) { any |= votes[k]; });
  __syncthreads();
  return any != 0;
}

/// One operand's part of a tile, for the next terms. Neighbouring threads read neighbours in memory.
template <int Width, bool AlongDepth, class R, class Read>
MONTEGRAD_INLINE void load_tile(R* tile, int first, int count, int k, int end, Read read) {
  each<Width / product_side>([&](int turn) {
    const int cell = turn * array_block + static_cast<int>(threadIdx.x);
    const int i = AlongDepth ? cell / product_side : cell % Width,
              term = AlongDepth ? cell % product_side : cell / Width;
    // Both operands are zero past the end, since one zero would not cancel a NaN.
    tile[term * (Width + 1) + i] = first + i < count && k + term < end ? read(first + i, k + term) : R(0);
  });
}

/// A block's tile of a matrix product: put(i, j, part, the sum over that part of the depth of a(i, k) * b(j, k)).
/// `Shape` has the sizes, and `step(a, b, sum)`.
template <class Shape, class R, class A, class B, class Put>
MONTEGRAD_INLINE void multiply_tile(int block, ProductMemory& memory, A a, B b, Put put) {
  constexpr int rows = Shape::rows_each * product_side, columns = Shape::columns_each * product_side;
  constexpr int across = (Shape::columns + columns - 1) / columns, down = (Shape::rows + rows - 1) / rows;
  const int first_row = block / across % down * rows, first_column = block % across * columns,
            part = block / (across * down);
  const int y = static_cast<int>(threadIdx.x) / product_side, x = static_cast<int>(threadIdx.x) % product_side;
  R* of_a = reinterpret_cast<R*>(memory);
  R* of_b = of_a + product_side * (rows + 1);
  R sums[Shape::rows_each][Shape::columns_each] = {};
  const int end = ops::int_min((part + 1) * Shape::part_depth, Shape::depth);
  for (int k = part * Shape::part_depth; k < end; k += product_side) {
    load_tile<rows, Shape::a_is_along_depth>(of_a, first_row, Shape::rows, k, end, a);
    load_tile<columns, Shape::b_is_along_depth>(of_b, first_column, Shape::columns, k, end, b);
    __syncthreads();
    each<product_side>([&](int term) {
      each<Shape::rows_each * Shape::columns_each>([&](int cell) {
        const int i = cell / Shape::columns_each, j = cell % Shape::columns_each;
        sums[i][j] = Shape::step(of_a[term * (rows + 1) + i * product_side + y],
                                 of_b[term * (columns + 1) + j * product_side + x], sums[i][j]);
      });
    });
    __syncthreads();
  }
  each<Shape::rows_each * Shape::columns_each>([&](int cell) {
    const int i = cell / Shape::columns_each, j = cell % Shape::columns_each;
    const int row = first_row + i * product_side + y, column = first_column + j * product_side + x;
    if (row < Shape::rows && column < Shape::columns) put(row, column, part, sums[i][j]);
  });
}

// Terms that meet at one element are added as integers, whose sum is the same in any order. It takes three passes over
// them: one finds the largest, one adds them with 61 bits below that, and in the third the last to arrive takes the
// sum.

constexpr int not_finite = 0x7ff;

MONTEGRAD_INLINE void note_term(ScatterCell& cell, double term) {
  atomicMax(&cell.largest, static_cast<u32>(bit_cast<u64>(term) >> 32) & 0x7fffffffU);
  atomicAdd(&cell.terms, 1U);
}

/// Past an infinity or a NaN, the two halves count the terms of +inf and of -inf. A NaN is one of each.
MONTEGRAD_INLINE void add_term(ScatterCell& cell, double term) {
  const int exponent = static_cast<int>(cell.largest >> 20);
  const double scaled = ::ldexp(term, 1023 + 30 - exponent), whole = ::trunc(scaled);
  const bool is_counted = exponent == not_finite;
  const long long high = is_counted ? !is_finite(term) && !(term < 0) : static_cast<long long>(whole);
  const long long low =
      is_counted ? !is_finite(term) && !(term > 0) : static_cast<long long>((scaled - whole) * 0x1p31);
  if (high != 0) atomicAdd(&cell.high, static_cast<u64>(high));
  if (low != 0) atomicAdd(&cell.low, static_cast<u64>(low));
}

template <class R>
MONTEGRAD_INLINE void take_terms(ScatterCell& cell, R& total) {
  if (atomicAdd(&cell.terms, ~0U) != 1) return;
  const int exponent = static_cast<int>(cell.largest >> 20);
  const auto high = static_cast<double>(static_cast<long long>(cell.high)),
             low = static_cast<double>(static_cast<long long>(cell.low));
  const double infinity = bit_cast<double>(u64{not_finite} << 52);
  total += static_cast<R>(exponent == not_finite ? (high != 0 ? infinity : 0) - (low != 0 ? infinity : 0)
                                                 : ::ldexp(high + low * 0x1p-31, exponent - 1023 - 30));
  cell.largest = 0;
  cell.high = cell.low = 0;
}

}  // namespace montegrad::kernels::cuda
