// The routines for the best instruction set of this machine. `wide` means float64.
#pragma once

#include <cstdint>

#include "kernels/ops.hpp"
#include "kernels/simd/tile.hpp"

namespace montegrad::kernels::simd {

const char* instruction_set();

enum class Elementwise : std::uint8_t {
#define MONTEGRAD_NAME(name, ...) name,
  MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_NAME)
#undef MONTEGRAD_NAME
      select,
  sin_cos,  // these two give their second result in `extra`
  softplus_sigmoid,
};

/// Bit k of `broadcast` says that operand k has one value for a whole row. At least one operand must not.
Routine elementwise_routine(bool wide, Elementwise op, unsigned broadcast);

/// Operands are varying unless a comment says otherwise.
enum class Move : std::uint8_t {
  copy,         // (any) to the rows from setting on
  load,         // (any, any index), with stride setting
  point,        // (shared, shared index): like load, but it only sets the register
  scatter_add,  // in place: (any index, values), with stride setting
  repeat,
  record,  // (any, shared step) into the tape `out`
  recall,  // (tape, shared step); it only sets the register
  loop,    // `out` is the index, and `extra` the steps taken; ([running], [shared trips]), up to setting steps
  settle,  // in place, at the end of every setting steps: `out` is a long sum's high half; (low half, shared step)
  partner,
  sample_index,
  counted,
  read,
  write,
  fail,  // (condition, any code)
};
Routine move_routine(bool wide, Move move);

enum class Reduce : std::uint8_t {
  row_sum,
  row_max,
  row_cumsum,
  row_tail_sum,
  group_sum,
  matvec,  // (any, x); setting is 1 for the transpose
  outer,
};
Routine reduce_routine(bool wide, Reduce reduce);

/// (any array, any row, x), for setting entries. Rows start `extra.length` apart.
Routine search_routine(bool wide);

/// These take (any offset, a) or (shared offset, a, b), and add to the columns from setting on.
enum class Accumulate : std::uint8_t { values, product, outer };
Routine accumulate_routine(bool wide, Accumulate form);

/// Under Packing::steps `extra` is four rows of cache, in[0] a shared tag for it, and `out` is only pointed at it.
/// Under Packing::elements `out` has room for a whole number of pairs.
Routine noise_routine(bool wide, bool normal);
/// (shared direction numbers, shared dimension); setting is the number of scrambles.
Routine sobol_routine(bool wide);

}  // namespace montegrad::kernels::simd
