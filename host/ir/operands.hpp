// Names for the operands of the operations that have many: node.as<Density>().mask.
#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// All that the passes need to know of one draw.
struct Density {
  static constexpr Op op = Op::density;
  Id draw;
  Id log_density;
  Id mask;       // false in the samples that have left a loop around it
  Id critic;     // the user's guess at the costs that follow, or 0
  Id low, high;  // of its support
  Id value;      // what it is the density of: the draw, or a function of a latent one
};

struct Score {
  static constexpr Op op = Op::score;
  Id log_density, mask, critic;  // as in Density
};

struct Checked {
  static constexpr Op op = Op::checked;
  Id value, condition;
  Id shown;  // in the message, if the condition is false
};

/// The derivative of `value` gains slope * dx.
struct Attach {
  static constexpr Op op = Op::attach;
  Id value, x, slope;
};

/// Exact logs of a value that rounding has spoiled. One that is not known is the value itself.
struct HasLogs {
  static constexpr Op op = Op::has_logs;
  Id value, of_value, of_one_minus, of_one_plus;
};

/// The gradient gains weight * d(argument) * (the costs if the draw were `plus` - those if it were `minus`).
struct Contrast {
  static constexpr Op op = Op::contrast;
  Id value, argument, weight, plus, minus;
};

struct Search {
  static constexpr Op op = Op::search;
  Id array, row;
  Id stride;  // a constant: the row starts at row * stride
  Id x;
};

struct Recall {
  static constexpr Op op = Op::recall;
  Id value, loop, step;
};

}  // namespace montegrad::ir
