// The table of operations. Every value is an array of fixed length, and a scalar is one of length 1.
//
// All that a pass may assume of an operation is in its row: the order of the rows means nothing. The table starts with
// the elementwise rows, which are in kernels/ops.hpp beside the functions that define them. Those repeat a scalar
// operand to the length of the others.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "host/ir/attribute.hpp"
#include "kernels/ops.hpp"

// clang-format off
/// X(name, arity, attribute, traits). Arity -1 is variable. operands.hpp names the operands of those that have many.
#define MONTEGRAD_OTHER_OPS(X) \
  X(select,             3, seam,       elementwise | selects)  /* (condition, a, b) */ \
  /* Leaves */ \
  X(constant,           0, none,       plain) \
  X(table,              0, table,      plain) \
  X(input,              0, input,      plain) \
  X(noise,             -1, site,       per_sample)  /* (the indices of the loops around it) */ \
  X(sobol,              2, scrambles,  per_sample)  /* (direction numbers, first dimension) */ \
  X(sample_index,       0, none,       per_sample)  /* its low 31 bits */ \
  X(counted,            0, none,       per_sample)  /* false in the samples that only pad a group */ \
  X(read,               1, stream,     per_sample)  /* (what it was computed from): a row of the caller's array */ \
  X(total,              0, slot,       per_batch)   /* a batch's mean */ \
  /* Arrays */ \
  X(concat,            -1, none,       plain) \
  X(load,               2, stride,     plain)  /* (array, i): `length` elements from i * stride on */ \
  X(scatter_add,        3, stride,     plain)  /* (array, i, values): the array, plus the values from i * stride on */ \
  X(repeat,             1, width,      plain)  /* makes a row of each element */ \
  X(row_sum,            1, width,      plain) \
  X(row_max,            1, width,      plain) \
  X(row_cumsum,         1, width,      plain) \
  X(row_tail_sum,       1, width,      plain)  /* row_cumsum from the other end */ \
  X(search,             4, width,      plain)  /* how many entries of one row are at most x */ \
  X(dot,                2, none,       plain) \
  X(matvec,             2, transposed, plain)  /* (matrix by rows, x) */ \
  X(outer,              2, none,       plain) \
  /* Whole matrices, which most back ends get as loops. The last two read a square one's lower triangle. */ \
  X(transpose,          1, width,      plain)  /* of its operand's rows */ \
  X(cholesky,           1, none,       costly | partial)  /* NaN from the first pivot that is not positive */ \
  X(solve,              2, transposed, costly | partial)  /* (lower, right-hand sides by rows) */ \
  /* Across the samples of a group, which run in lockstep */ \
  X(group_sum,          1, none,       per_sample) \
  X(partner,            1, none,       per_sample)  /* the value in the sample whose index differs in the lowest bit */ \
  /* Loops */ \
  X(loop,              -1, loop,       of_loop | stays)  /* (the loop's `running` and `trips`, if it has them) */ \
  X(index,              0, none,       of_loop | stays) \
  X(carried,            2, none,       of_loop | stays)        /* (first value, next value) */ \
  X(result,             2, none,       of_loop | leaves_loop)  /* (carried, loop) */ \
  X(trips,              1, none,       of_loop)                /* (loop): how many steps it ran */ \
  X(recall,             3, none,       of_loop | leaves_loop)  /* a value at one step of a finished loop: the tape */ \
  /* Marks, which are worth their first operand. The passes remove them. */ \
  X(stop_gradient,      1, none,       mark) \
  X(attach,             3, none,       mark | singular)  /* adds a term to its derivative */ \
  X(exact_slope,        1, none,       mark)  /* an attached slope whose own derivative is right */ \
  X(checked,            3, check,      mark) \
  X(in_range,           2, check,      mark)  /* (index, size) */ \
  X(has_logs,           4, none,       mark) \
  X(piece,              3, none,       mark)  /* (number, x, its start): at the start, the piece before would do too */ \
  X(as_normals,         1, none,       mark)  /* independent standard normals, whose own noise has no other use */ \
  X(with_faults,        2, none,       mark)  /* (value, source): using it fails where using the source would */ \
  X(unchecked,          1, none,       mark)  /* using it never fails */ \
  X(if_sound,           2, none,       mark)  /* (true, source): false where using the source would fail */ \
  X(contrast,           5, none,       mark)  /* two values of a draw whose costs give its gradient */ \
  X(regrouped,          2, group,      mark)  /* (value, the same with a better gradient if the cost is linear in it) */ \
  X(draw,               1, draw,       mark | per_sample | stays) \
  X(frozen_density,     1, draw,       mark)  /* a log density with no derivative in the distribution's arguments */ \
  X(score,              3, draw,       mark | per_sample | stays)  /* a log density whose adjoint is the draw's credit */ \
  /* Effects that the passes remove */ \
  X(cost,               1, objective,  effect | per_sample) \
  X(record,             1, series,     effect | per_sample)  /* a cost of its own, for each element */ \
  X(log_weight,         2, none,       effect | per_sample)  /* (it, its draw): its exp multiplies the costs that follow */ \
  X(density,            7, draw,       effect | per_sample) \
  X(credit,             2, objective,  effect | per_sample)  /* (sum of scores, cost) */ \
  X(tally,              1, tally,      effect | per_sample)  /* a term of a mean that has no gradient */ \
  /* Effects that back ends run */ \
  X(fail,               2, none,       effect)  /* (condition, code): reports the code unless the condition holds */ \
  X(accumulate,         2, slot,       effect | per_sample | accumulates)  /* (i, values): adds from element i on */ \
  X(accumulate_product, 3, slot,       effect | per_sample | accumulates)  /* (i, a, b) */ \
  X(accumulate_outer,   3, slot,       effect | per_sample | accumulates)  /* (i, a, b) */ \
  X(write,              1, stream,     effect | per_sample)  /* to this sample's row of the caller's array */ \
  X(output,             1, output,     effect | per_batch)
// clang-format on

namespace montegrad::ir {

enum class Type : std::uint8_t { real, integer, boolean };

enum class Op : std::uint8_t {
#define MONTEGRAD_NAME(name, ...) name,
  MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_NAME) MONTEGRAD_OTHER_OPS(MONTEGRAD_NAME)
#undef MONTEGRAD_NAME
};

namespace trait {

using Set = unsigned;
constexpr Set plain = 0;
constexpr Set elementwise = 1U << 0;
constexpr Set mark = 1U << 1;
/// It has no value, and is kept though nothing reads it. Like one that `stays`, it is never moved.
constexpr Set effect = 1U << 2;
constexpr Set accumulates = 1U << 3;

// When and where it runs. Without these, that follows from its operands.
constexpr Set per_sample = 1U << 4;
constexpr Set per_batch = 1U << 5;
/// Part of a loop's machinery, so its value does not follow from its operands' alone.
constexpr Set of_loop = 1U << 6;
/// It stays in the loop that it was made in, even if its operands are all outside.
constexpr Set stays = 1U << 7;
/// Its first operand is inside a loop that has finished.
constexpr Set leaves_loop = 1U << 8;

// How it behaves as a function.
/// It takes tens of instructions, so that it may be worth keeping on a tape.
constexpr Set costly = 1U << 9;
/// Its derivative is an exact zero in an operand that it does not select.
constexpr Set selects = 1U << 10;
/// Its derivative can be infinite where its value is finite.
constexpr Set singular = 1U << 11;
/// Some finite operands give a NaN.
constexpr Set partial = 1U << 12;
/// It is unbounded as its first operand nears an edge of its domain.
constexpr Set pole = 1U << 13;

}  // namespace trait

struct OpInfo {
  std::string_view name;
  int arity = 0;
  Attribute::Kind attribute = Attribute::Kind::none;
  trait::Set traits = trait::plain;
  Type operand = Type::real;  // these two are for elementwise operations other than select
  Type result = Type::real;
};

inline constexpr auto op_table = [] {
  using namespace trait;
#define MONTEGRAD_TYPED(name, arity, operand, result, attribute, traits) \
  OpInfo{#name, arity, Attribute::Kind::attribute, elementwise | (traits), Type::operand, Type::result},
#define MONTEGRAD_UNTYPED(name, arity, attribute, traits) OpInfo{#name, arity, Attribute::Kind::attribute, traits},
  return std::array{MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_TYPED) MONTEGRAD_OTHER_OPS(MONTEGRAD_UNTYPED)};
#undef MONTEGRAD_TYPED
#undef MONTEGRAD_UNTYPED
}();

constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }
/// Whether it has any of these.
constexpr bool has(Op op, trait::Set traits) { return (info(op).traits & traits) != 0; }

constexpr bool is_elementwise(Op op) { return has(op, trait::elementwise); }
constexpr bool is_mark(Op op) { return has(op, trait::mark); }
constexpr bool is_effect(Op op) { return has(op, trait::effect); }
constexpr bool is_accumulation(Op op) { return has(op, trait::accumulates); }

/// An operand of `evaluate`. A scalar has step 0.
struct Strided {
  const double* data = nullptr;
  int step = 0;
};

/// Computes `length` elements of an elementwise operation. Integers and Booleans are held as doubles.
void evaluate(Op op, int length, const Strided* operands, double* out);

}  // namespace montegrad::ir
