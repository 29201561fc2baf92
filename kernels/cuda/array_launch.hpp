// The arguments of the kernels of array programs.
#pragma once

#include "kernels/optimiser.hpp"
#include "kernels/slice.hpp"

namespace montegrad::kernels::cuda {

constexpr int array_block = 256;  // threads
/// A product's block is a square of threads, which takes this many terms of its sums at a time.
constexpr int product_side = 16;
constexpr int max_loop_depth = 16;

/// A grid has a row of blocks for each copy of the call, and each step is the distance from one copy to the next.
struct ArrayLaunch {
  Slice slice;
  u64 first_sample = 0;
  double weight = 1;
  long long sample_step = 0, totals_step = 0, results_step = 0, scratch_step = 0;
  double *totals = nullptr, *results = nullptr;
  char *scratch = nullptr, *inputs = nullptr, *kept = nullptr, *constants = nullptr;
  u64* fault = nullptr;            // no_fault - key, for the least key so far
  int steps[max_loop_depth] = {};  // of the loops that the host runs
};

/// Where terms that may meet at one element are summed. It is all zeros between uses.
struct ScatterCell {
  u32 largest;  // the high word of the largest term's size
  u32 terms;
  u64 high, low;
};

/// A parameter that an optimiser moves.
struct Moving {
  double* values;
  const double* gradient;  // null if it is zero
  double scale;            // of the gradient
  double direction;
  Coordinate coordinate;
  int first;  // of its elements, among those of all that move
};

/// A training step's last two kernels. The first fails the step unless all is finite, and the second takes it unless
/// this step or an earlier one has failed.
struct StepLaunch {
  StepRule rule;
  const Moving* moving;
  int parameters, elements;
  double* moments;  // all the first, then all the second
  const double *totals, *results;
  int total_count, result_count;
  const double* value;
  double value_scale;
  double *logged_value, *steps_taken;
  u64* fault;
};

}  // namespace montegrad::kernels::cuda
