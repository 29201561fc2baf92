// Routines on blocks of strided arrays, for programs that run as arrays and not as tiles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/noise.hpp"

namespace montegrad::kernels::simd {

using Size = std::ptrdiff_t;

enum class Element : std::uint8_t { float32, float64, int32, int64 };

/// Element (i, j) is at first + i * row + j * column.
struct Block {
  void* first = nullptr;
  Size row = 0, column = 0;
};

using Copy = void (*)(const Block& to, const Block& from, Size rows, Size columns);
Copy copy_routine(Element to, Element from);

/// The indices are as wide as `from`, and shift one of the other blocks by index * stride.
using Indexed = void (*)(const Block& to, const Block& from, const Block& index, Size stride, Size rows, Size columns);
Indexed gather_routine(bool wide);
/// It adds, row by row.
Indexed scatter_routine(bool wide_to, bool wide_from);

/// c = sign * (the sum over k below `depth` of a * b), plus c if it `adds`. The order of each sum depends on the form
/// and the depth alone. A routine may read up to `lane_multiple` elements past a run of neighbours.
struct Product {
  enum class Form : std::uint8_t {
    matrix,  // a(i, k) * b(k, j). b is in panels of `panel_width` neighbouring columns, which start b.column apart
    across,  // a(k, j) * b(k, j), in one row of c
    along,   // a(j, k) * b(j, k), in one row of c
  };
  enum class Fold : std::uint8_t {
    sum,
    unless_a_is_zero,  // which leaves out an infinite or NaN b
    unless_b_is_zero,
    largest_b,  // not for a matrix
  };
  Block a, b, c;  // outside a matrix, b.column is 1, and a.column is 0 or 1
  Size rows = 1, columns = 1, depth = 1;
  Fold fold = Fold::sum;
  bool adds = false;
  int sign = 1;
  /// Memory that will be wanted next. The routine fetches it little by little as it works.
  const std::byte* ahead = nullptr;
  Size ahead_bytes = 0;
};
using Multiply = void (*)(const Product&);
Multiply product_routine(Product::Form form, bool wide_c, bool wide);
Size panel_width(bool wide);

/// Quads of noise at any addresses. Value k of quad i goes to values[k * size + i].
struct Quads {
  static constexpr int size = 64;
  alignas(64) u64 streams[size] = {}, addresses[size] = {};
  alignas(64) std::byte values[4 * size * sizeof(double)];
};
using Draw = void (*)(u64 seed, Quads& quads, int count);
Draw quads_routine(bool wide, bool normal);

}  // namespace montegrad::kernels::simd
