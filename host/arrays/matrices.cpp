#include "host/arrays/matrices.hpp"

namespace montegrad::arrays {
namespace {

View flipped(View rows) {
  std::swap(rows.strides[dim::element], rows.strides[dim::inner]);
  return rows;
}

/// From the last row to the first.
View upside_down(View rows, Size count) {
  rows.first += (count - 1) * rows.strides[dim::element];
  rows.strides[dim::element] *= -1;
  return rows;
}

Shape matrix_extent(const Writer& w, const std::vector<View>& views, Size rows, Size cols) {
  const Shape varying = w.extent_of(views, 1);
  return {varying[dim::sample], varying[dim::step], rows, cols};
}

/// A copy whose rows are `width` apart, and each of whose matrices is in one piece.
View packed(Writer& w, const View& rows, const Shape& extent, Size width) {
  const View to = w.allocate(ir::Type::real, {extent[0], extent[1], extent[dim::element] * width, 1}, w.wide, true);
  w.copy(rows, as_rows(to, width), extent);
  return to;
}

View padded(Writer& w, const View& rows, const Shape& extent) {
  const Size width = (extent[dim::inner] + substituted_multiple - 1) / substituted_multiple * substituted_multiple;
  return as_rows(packed(w, rows, extent, width), width);
}

}  // namespace

View transposed(Writer& w, const View& matrix, Size rows, Size cols) {
  return packed(w, flipped(as_rows(matrix, cols)), matrix_extent(w, {matrix}, cols, rows), rows);
}

View factorised(Writer& w, const View& matrix, Size side) {
  const Shape extent = matrix_extent(w, {matrix}, side, side);
  const View upper = padded(w, flipped(as_rows(matrix, side)), extent);
  w.push({.kind = Instruction::Kind::substitute, .extent = extent, .out = {upper}});
  return packed(w, flipped(upper), extent, side);
}

View solved(Writer& w, const View& lower, const View& right, Size side, Size cols, bool is_transposed) {
  const Shape extent = matrix_extent(w, {lower, right}, side, cols);
  const View rows = padded(w, as_rows(right, cols), extent);
  View factors = as_rows(lower.strides[dim::element] == 1
                             ? lower
                             : packed(w, as_rows(lower, side), matrix_extent(w, {lower}, side, side), side),
                         side);
  if (is_transposed) factors = upside_down(flipped(upside_down(factors, side)), side);
  w.push({.kind = Instruction::Kind::substitute,
          .extent = extent,
          .out = {is_transposed ? upside_down(rows, side) : rows},
          .in = {factors}});
  return packed(w, rows, extent, cols);
}

}  // namespace montegrad::arrays
