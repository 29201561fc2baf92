// The skeleton of every model's kernel. The generated source defines a Model, with
//   draw_shared(slice, stream)   the quads that a thread's four samples share
//   take_shared()                moves on to the next of the four
//   sample(s, uniforms)          one sample, which adds to the Model's own sums or straight to the totals
//   flush(totals)                moves its own sums to the totals
// Warps never wait for each other, and samples never reach device memory.
#pragma once

#include "kernels/cuda/arrays.cuh"
#include "kernels/cuda/draws.cuh"
#include "kernels/ops.hpp"

namespace montegrad::kernels::cuda {

/// A lane that is not counted still computes its sample, so that the warp stays together.
struct Sample {
  const Launch& launch;
  Totals totals;
  char* scratch;  // this warp's
  u64 index;
  bool counted;
  int fault;

  template <class R>
  MONTEGRAD_INLINE R if_counted(R x) const {
    return counted ? x : R(0);
  }
  MONTEGRAD_INLINE void require(bool condition, int code) {
    if (!condition) fault = ops::int_max(fault, code);
  }
  /// Knowing its alignment lets the compiler load several elements at once.
  template <class T>
  MONTEGRAD_INLINE const T* table(u64 offset) const {
    return static_cast<const T*>(__builtin_assume_aligned(launch.tables + offset, table_alignment));
  }
  /// `offset` is in the bytes of one lane.
  template <class T>
  MONTEGRAD_INLINE ScratchArray<T> array(u64 offset) const {
    return {reinterpret_cast<T*>(scratch + offset * warp_size) + lane()};
  }
  /// This sample's row of one of the caller's arrays.
  template <class R>
  MONTEGRAD_INLINE R* row_of(int stream, int length) const {
    return static_cast<R*>(launch.slice.streams[stream]) + (index - launch.slice.streams_from) * length;
  }
};

/// Adds the samples from `start` to the end of their leaf.
template <class Model, class Uniforms>
MONTEGRAD_INLINE void sum_leaf(const Launch& launch, const Uniforms& uniforms, u64 start, Totals totals, char* scratch,
                               typename Model::Real* tables) {
  const Slice& slice = launch.slice;
  // Offsets from the start of a span of shared quads fit in 32 bits, which is cheaper to loop over.
  const u64 base = start - start % quad_span;
  const auto offset_of = [&](u64 sample) {
    return static_cast<u32>((sample < start                ? start
                             : sample > start + slice.leaf ? start + slice.leaf
                                                           : sample) -
                            base);
  };
  const u32 begin = offset_of(slice.begin);
  const u32 end = offset_of(slice.end);
  if (begin == end) return;

  Model model{};
  model.tables = tables;
  u64 fault = no_fault;
  for (u32 span = begin - begin % quad_span; span < end; span += quad_span) {
    model.draw_shared(slice, shared_stream(base + span) + lane());
#pragma unroll Model::unrolled_samples
    for (u32 place = 0; place < 4; ++place) {
      const u32 first = span + place * warp_size;
      model.take_shared();
      // Short models run all four regardless: a branch would cost them more than the wasted tail does.
      if (Model::unrolled_samples == 1 && (first >= end || first + warp_size <= begin)) continue;
      const u32 offset = first + lane();
      Sample s{launch, totals, scratch, base + offset, offset - begin < end - begin, 0};
      model.sample(s, uniforms);
      if (s.fault != 0 && s.counted && fault == no_fault) fault = fault_key(slice, s.index, s.fault);
      if (Model::flush_every_sample) model.flush(totals);
    }
    // Sums stay in the program's precision for 16 samples at most, which bounds their rounding.
    if (!Model::flush_every_sample && (span / quad_span % 4 == 3 || span + quad_span >= end)) model.flush(totals);
  }
  // Positive doubles are in the order of their bits.
  if (fault != no_fault) atomicMax(launch.fault, bit_cast<u64>(static_cast<double>(no_fault - fault)));
}

/// Adds a row to the one before it, and that to the one before, `times` times.
template <int Width>
MONTEGRAD_INLINE void join_rows(double* row, int times) {
  each_column<Width>([&](int i) {
    double sum = row[i];
    for (int k = 1; k <= times; ++k) sum += row[i - k * Width];
    row[i - times * Width] = sum;
  });
}

/// The warp's rows are a stack with a row for each set bit of the number of leaves done, as in a binary counter.
template <class Model, class Uniforms>
MONTEGRAD_INLINE void run_warp(const Launch& launch, const Uniforms& uniforms, u32 warp, char* scratch,
                               typename Model::Real* tables) {
  constexpr int width = Model::row_width;
  const u64 before = u64{warp} * launch.leaves_per_warp * launch.slice.leaf;
  const bool is_exact = Model::may_be_exact && launch.limbs != nullptr;
  u64* limbs = nullptr;
  if (is_exact) limbs = launch.limbs + before / launch.slice.segment * width * limb_format<typename Model::Real>.words;
#pragma unroll 1
  for (u32 leaf = launch.first_leaf; leaf < launch.end_leaf; ++leaf) {
    double* row = launch.rows + (u64{warp} * launch.rows_per_warp + __popc(leaf)) * width;
    if (!is_exact) each_column<width>([&](int i) { row[i] = 0; });
    sum_leaf<Model>(launch, uniforms, launch.first_sample + before + leaf * launch.slice.leaf, {row, limbs, width},
                    scratch, tables);
    if (!is_exact && leaf % 2 == 1) join_rows<width>(row, __ffs(~leaf) - 1);
  }
}

template <class Model, class Uniforms>
MONTEGRAD_INLINE void run(const Launch& launch, const Uniforms& uniforms) {
  // Through a shuffle, the compiler knows that it is the same in every lane, and keeps what follows in uniform
  // registers.
  const u32 warp_in_block = __shfl_sync(all_lanes, threadIdx.x / warp_size, 0);
  typename Model::Real* tables = nullptr;
  if constexpr (Model::table_cells > 0) {
    __shared__ typename Model::Real all_tables[warps_per_block][Model::table_cells * warp_size];
    tables = all_tables[warp_in_block];
    for (int k = 0; k < Model::table_cells; ++k) tables[k * warp_size + lane()] = 0;
  }
  const u32 place_in_grid = blockIdx.x * warps_per_block + warp_in_block;
  char* scratch = launch.scratch + u64{place_in_grid} * Model::scratch_bytes * warp_size;
  for (u32 warp = launch.first_warp + place_in_grid; warp < launch.end_warp; warp += gridDim.x * warps_per_block)
    run_warp<Model>(launch, uniforms, warp, scratch, tables);
}

}  // namespace montegrad::kernels::cuda
