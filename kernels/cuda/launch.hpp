#pragma once

#include "kernels/slice.hpp"

namespace montegrad::kernels::cuda {

constexpr int warp_size = 32;
constexpr int max_unrolled_length = 64;
constexpr int table_alignment = 16;  // bytes
constexpr int warps_per_block = 4;

/// The first argument of every kernel.
///
/// A warp sums a short segment of its own: leaf by leaf, joining them in pairs. The reduction and the host go on
/// joining in pairs, so that segment's length changes no bit, and is chosen to fill the GPU. Its unjoined sums stay in
/// the warp's rows, so a launch may stop after any leaf and leave the rest to another. A grid smaller than the count of
/// warps here takes them in turn.
struct Launch {
  Slice slice;
  u64 first_sample = 0;  // of warp 0
  u32 leaves_per_warp = 1;
  u32 first_warp = 0, end_warp = 0;
  u32 first_leaf = 0, end_leaf = 0;  // of each warp
  int rows_per_warp = 1;             // the first of them ends up with the sum
  double* rows = nullptr;
  u64* limbs = nullptr;          // if set, each segment has exact totals here, and warps have no rows
  u64* fault = nullptr;          // the bits of the double no_fault - key, for the least key so far
  const char* tables = nullptr;  // the uniforms that are too large to be arguments
  char* scratch = nullptr;       // the long arrays and tapes of each warp of the grid
};

}  // namespace montegrad::kernels::cuda
