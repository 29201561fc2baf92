#pragma once

#include "kernels/portable.hpp"

namespace montegrad::kernels {

/// The most samples that share a leave-one-out baseline: one warp.
constexpr int max_group = 32;

/// The samples that one call of a back end covers. They are cut into segments at the multiples of `segment`,
/// and the back end returns one row of totals for each segment that [begin, end) touches.
struct Slice {
  u64 seed = 0;
  u64 begin = 0;
  u64 end = 0;
  u64 segment = 0;  // a power of two, 8 or more, that divides the batch size
  u64 leaf = 0;     // divides `segment`; see backend::Grain
  int group = 0;    // a power of two that divides `leaf`
  int batch_bits = 0;
  /// Where batches are pooled, segments may span them, and a row ends with the costs of each of this many.
  int cost_columns = 0;
  /// The caller's arrays, one row per sample from `streams_from` on, for the `read` and `write` operations.
  void* streams[4] = {};
  u64 streams_from = 0;
};

MONTEGRAD_INLINE u64 origin(const Slice& slice) { return slice.begin & ~(slice.segment - 1); }

MONTEGRAD_INLINE int segment_count(const Slice& slice) {
  return static_cast<int>((slice.end - origin(slice) + slice.segment - 1) / slice.segment);
}

/// A failed check has a code from 1 to `max_code`, and the largest in a sample is reported. Its key orders faults
/// by sample, and is exact as a double while a slice spans at most `max_slice_samples`.
constexpr u64 max_slice_samples = u64{1} << 32;
constexpr int max_code = (1 << 20) - 1;
constexpr u64 no_fault = u64{1} << 52;
MONTEGRAD_INLINE u64 fault_key(const Slice& slice, u64 sample, int code) {
  return (sample - origin(slice)) * (max_code + 1) + static_cast<u64>(max_code - code);
}

}  // namespace montegrad::kernels
