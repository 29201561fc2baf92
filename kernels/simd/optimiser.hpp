#pragma once

#include <cstddef>

#include "kernels/optimiser.hpp"

namespace montegrad::kernels::simd {

struct Stepping {
  const double *values, *gradient;
  double scale;  // of the gradient
  double *first, *second, *next;
};

/// `stepped`, for the elements from `begin` to `end`. Says whether every step was good.
bool take_steps(const StepRule& rule, const Coordinate& coordinate, const Stepping& arrays, std::ptrdiff_t begin,
                std::ptrdiff_t end);

}  // namespace montegrad::kernels::simd
