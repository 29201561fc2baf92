// The operations that take a vector instruction or a few for each element, and so gain most from being fused.
#pragma once

#include "host/ir/op.hpp"

namespace montegrad::ir {

constexpr int longest_cheap = 8;  // elements

constexpr bool is_cheap(Op op) {
  using enum Op;
  for (const Op listed :  // NOLINT(readability-use-anyofallof)
       {add,         sub,        mul,           div,     neg,     fma,          fnma,       guarded_mul,
        guarded_fma, long_add,   long_add_rest, min,     max,     share_of_max, abs,        sqrt,
        less,        less_equal, equal,         both,    either,  invert,       select,     to_real,
        int_add,     int_sub,    int_mul,       int_and, int_min, int_max,      int_less,   int_equal,
        concat,      load,       scatter_add,   repeat,  row_sum, row_max,      row_cumsum, dot}) {
    if (op == listed) return true;
  }
  return false;
}

}  // namespace montegrad::ir
