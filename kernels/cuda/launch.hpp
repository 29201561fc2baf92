#pragma once

#include "kernels/slice.hpp"

namespace montegrad::kernels::cuda {

constexpr int warp_size = 32;
constexpr int max_unrolled_length = 64;
constexpr int table_alignment = 16;  // bytes
constexpr int warps_per_block = 4;

/// The first argument of every kernel.
///
/// A task is a power of two of neighbouring leaves, which one warp sums one by one and joins in pairs. The reduction
/// and the host go on joining in pairs, so the size of a task changes no bit, and is chosen to fill the GPU. A task's
/// unjoined sums stay in its rows, so a launch may stop after any leaf and leave the rest to another.
struct Launch {
  Slice slice;
  u64 first_sample = 0;  // of task 0
  u32 leaves_per_task = 1;
  u32 first_task = 0, end_task = 0;
  u32 first_leaf = 0, end_leaf = 0;  // within each task
  int rows_per_task = 1;             // the first of them ends up with the task's sum
  double* rows = nullptr;
  u64* limbs = nullptr;          // if set, each segment has exact totals here, and tasks have no rows
  u64* fault = nullptr;          // the bits of the double no_fault - key, for the least key so far
  const char* tables = nullptr;  // the uniforms that are too large to be arguments
  char* scratch = nullptr;       // the long arrays and tapes of each warp of the grid
};

}  // namespace montegrad::kernels::cuda
