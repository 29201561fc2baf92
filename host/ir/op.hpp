// The operations of the graph. Every value is an array of fixed length, and a scalar is one of length 1.
// Elementwise operations repeat a scalar operand to the length of the others.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/ops.hpp"

/// X(name, arity). Arity -1 is variable. `attr` and `length` are fields of the node.
#define MONTEGRAD_OTHER_OPS(X)                                                                           \
  X(select, 3) /* (condition, a, b), elementwise; attr is a Seam */                                      \
  /* Leaves */                                                                                           \
  X(constant, 0)                                                                                         \
  X(table, 0)        /* Symbols::tables[attr] */                                                         \
  X(input, 0)        /* Symbols::inputs[attr] */                                                         \
  X(noise, -1)       /* (enclosing loop indices); Symbols::sites[attr] */                                \
  X(sobol, 2)        /* (direction numbers, first dimension); attr 1 scrambles odd samples apart */      \
  X(sample_index, 0) /* its low 31 bits */                                                               \
  X(counted, 0)      /* false in the samples that only pad a group */                                    \
  X(read, 1)         /* (what it was computed from): this sample's row of the caller's array attr */     \
  X(total, 0)        /* a batch's mean of Symbols::slots[attr] */                                        \
  /* Arrays. Those that work by rows take the row width from attr. */                                    \
  X(concat, -1)                                                                                          \
  X(load, 2)        /* (array, i): `length` elements from i * attr on */                                 \
  X(scatter_add, 3) /* (array, i, values): the array with the values added from i * attr on */           \
  X(repeat, 1)      /* each element attr times */                                                        \
  X(row_sum, 1)                                                                                          \
  X(row_max, 1)                                                                                          \
  X(row_cumsum, 1)                                                                                       \
  X(search, 4) /* (array, i, constant stride, x): how many of attr entries from i * stride are <= x */   \
  X(dot, 2)                                                                                              \
  X(matvec, 2) /* (matrix, x), row-major; attr is 1 for the transpose */                                 \
  X(outer, 2)                                                                                            \
  /* Across the samples of a group, which run in lockstep */                                             \
  X(group_sum, 1)                                                                                        \
  X(partner, 1) /* the value in the sample whose index differs in the lowest bit */                      \
  /* Loops */                                                                                            \
  X(loop, -1) /* runs Graph::loops[attr]; its operands are that loop's `running` and `trips` */          \
  X(index, 0)                                                                                            \
  X(carried, 2) /* (first value, next value) */                                                          \
  X(result, 2)  /* (carried, loop) */                                                                    \
  X(trips, 1)   /* (loop): how many steps it ran */                                                      \
  X(recall, 3)  /* (value in a finished loop, loop, step): the tape */                                   \
  /* Marks on their first operand, which the gradient passes remove */                                   \
  X(stop_gradient, 1)                                                                                    \
  X(attach, 3)   /* (value, x, d value / d x) */                                                         \
  X(checked, 3)  /* (value, condition, value to show); Symbols::checks[attr] */                          \
  X(in_range, 2) /* (index, size); Symbols::checks[attr] */                                              \
  X(draw, 1)     /* Symbols::draws[attr] */                                                              \
  X(held, 1)     /* the log density of draw attr, with the distribution's arguments held constant */     \
  X(score, 3)    /* (log density, mask, critic): its adjoint is the credit of draw attr */               \
  /* Effects, which the gradient passes remove */                                                        \
  X(cost, 1)    /* a term of objective attr */                                                           \
  X(density, 6) /* (draw, log density, mask, critic, low, high) of draw attr */                          \
  X(credit, 2)  /* (sum of scores, cost of objective attr) */                                            \
  X(tally, 2)   /* (i, x): adds x to element i of Symbols::tallies[attr], a mean that has no gradient */ \
  /* Effects that back ends run */                                                                       \
  X(fail, 2)               /* (condition, code): reports the code unless the condition holds */          \
  X(accumulate, 2)         /* (i, values): adds to Symbols::slots[attr], from element i on */            \
  X(accumulate_product, 3) /* (i, a, b) */                                                               \
  X(accumulate_outer, 3)   /* (i, a, b) */                                                               \
  X(write, 1)              /* to this sample's row of the caller's array attr */                         \
  X(output, 1)             /* result number attr of a batch */

namespace montegrad::ir {

enum class Type : std::uint8_t { real, integer, boolean };

enum class Op : std::uint8_t {
#define MONTEGRAD_NAME(name, ...) name,
  MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_NAME) MONTEGRAD_OTHER_OPS(MONTEGRAD_NAME)
#undef MONTEGRAD_NAME
};

/// What happens where the condition of a `select`, or the operand of a rounding, crosses over.
struct Seam {
  static constexpr int jump = 0;
  static constexpr int continuous = 1;
  static constexpr int support = 2;  // the other arm is the -inf of a log density
};

struct OpInfo {
  std::string_view name;
  int arity = 0;
  Type operand = Type::real;  // these two are for elementwise operations other than select
  Type result = Type::real;
};

const OpInfo& info(Op op);

constexpr bool is_elementwise(Op op) { return op <= Op::select; }
constexpr bool is_function(Op op) { return op >= Op::pow && op <= Op::normal_quantile; }
constexpr bool is_mark(Op op) { return op >= Op::stop_gradient && op <= Op::score; }
constexpr bool is_effect(Op op) { return op >= Op::cost; }
constexpr bool is_accumulation(Op op) { return op >= Op::accumulate && op <= Op::accumulate_outer; }

/// An operand of `evaluate`. A scalar has step 0.
struct Strided {
  const double* data = nullptr;
  int step = 0;
};

/// Computes `length` elements of an elementwise operation. Integers and Booleans are held as doubles.
void evaluate(Op op, int length, const Strided* operands, double* out);

}  // namespace montegrad::ir
