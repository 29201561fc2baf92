#include "host/ir/matrices.hpp"

#include <fmt/core.h>

#include "host/ir/limits.hpp"
#include "host/ir/shapes.hpp"

namespace montegrad::ir {

Id counting(Builder& b, int size) {
  const Id one = b.constant(1);
  return b.sub(b.make(Op::row_cumsum, {b.expand(one, size)}, with::width(size)), one);
}

Id carry_rows(Builder& b, Id row, int count) {
  const int width = b[row].length;
  if (std::int64_t{width} * count > limits::array_length) {
    throw Error(fmt::format("A matrix of {} x {} is over the limit of {} elements. Work on it in parts, in a loop.",
                            count, width, limits::array_length));
  }
  const Id rows = b.carry(b.zeros(width * count));
  const Id step = b.graph().loops[b.current_loop()].index;
  b.set_next(rows, b.make(Op::scatter_add, {rows, step, row}, with::stride(width)));
  return rows;
}

Id transposed(Builder& b, Id matrix, int rows) {
  const int cols = b[matrix].length / rows;
  return rows == 1 || cols == 1 ? matrix : b.make(Op::transpose, {matrix}, with::width(cols));
}

Id product(Builder& b, Id left, Id right, int rows) {
  const int inner = b[left].length / rows;
  if (inner == 1) return b.make(Op::outer, {left, right});
  if (b[right].length == inner) return b.make(Op::matvec, {left, right}, with::transposed(false));
  const Id row = b.load(left, b.open_loop(rows), inner, inner);
  const Id filled = carry_rows(b, b.make(Op::matvec, {right, row}, with::transposed(true)), rows);
  b.close_loop();
  return b.result(filled);
}

Id lower_part(Builder& b, Id square, double share) {
  const int side = side_of(b[square]);
  const Id numbers = counting(b, side);
  const Id row = b.repeat(numbers, side), col = b.make(Op::outer, {b.expand(b.constant(1), side), numbers});
  const Id factors = b.select(b.make(Op::less, {col, row}), b.constant(1), b.constant(share));
  return b.select(b.make(Op::less_equal, {col, row}), share == 1 ? square : b.mul(square, factors), b.constant(0));
}

Id symmetrised(Builder& b, Id square) { return b.add(square, transposed(b, square, side_of(b[square]))); }

Id solve(Builder& b, Id lower, Id right, bool is_transposed) {
  return b.make(Op::solve, {lower, right}, with::transposed(is_transposed));
}

}  // namespace montegrad::ir
