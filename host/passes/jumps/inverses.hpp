#pragma once

#include <optional>

#include "host/passes/jumps/sketch.hpp"

namespace montegrad::passes::jumps {

struct Inverse {
  Id argument;  // infinite if the function never gets to the level
  bool is_falling = false;
};

/// Where a monotone function of one argument equals `level`, if `op` is one.
std::optional<Inverse> inverse_of(Sketch& s, Op op, Id level);

}  // namespace montegrad::passes::jumps
