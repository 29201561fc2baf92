// Sums across a warp, in an order that is fixed. All 32 lanes call every function here.
#pragma once

#include "kernels/cuda/totals.cuh"

namespace montegrad::kernels::cuda {

constexpr u32 all_lanes = 0xffffffffU;

MONTEGRAD_INLINE int lane() { return static_cast<int>(threadIdx.x % warp_size); }

/// Calls f(0) to f(N - 1). Unrolling keeps a loop's arrays in registers, and costs compile time.
template <int N, bool Unrolled = N <= max_unrolled_length, class F>
MONTEGRAD_INLINE void each(F f) {
  if constexpr (Unrolled) {
    MONTEGRAD_UNROLL
    for (int i = 0; i < N; ++i) f(i);
  } else {
#pragma unroll 2
    for (int i = 0; i < N; ++i) f(i);
  }
}

/// Shares out f(0) to f(N - 1) among the lanes, and waits for them all.
template <int N, class F>
MONTEGRAD_INLINE void each_column(F f) {
  each<(N + warp_size - 1) / warp_size, N <= 4 * warp_size>([&](int k) {
    if (k * warp_size + lane() < N) f(k * warp_size + lane());
  });
  __syncwarp();
}

/// Every lane gets the sum over its aligned group of `width` lanes, which is 8, 16 or 32.
template <class R>
MONTEGRAD_INLINE R group_sum(R x, int width = warp_size) {
  each<5>([&](int level) {
    const R other = __shfl_xor_sync(all_lanes, x, 1 << level);
    if (level < 3 || 1 << level < width) x += other;
  });
  return x;
}

template <class R>
MONTEGRAD_INLINE R partner(R x) {
  return __shfl_xor_sync(all_lanes, x, 1);
}

MONTEGRAD_INLINE bool any_lane(bool x) { return __any_sync(all_lanes, x) != 0; }

/// Lane k gets the sum of every lane's x[k]. Each exchange halves the values that a lane holds, so 32 sums take 31
/// shuffles and not 160.
template <class R>
MONTEGRAD_INLINE R transposed_sum(R (&x)[warp_size]) {
  each<5>([&](int level) {
    const int half = 16 >> level;
    const bool upper = (lane() & half) != 0;
    each<16>([&](int k) {
      if (k < half) x[k] = (upper ? x[k + half] : x[k]) + __shfl_xor_sync(all_lanes, upper ? x[k] : x[k + half], half);
    });
  });
  return x[0];
}

/// Adds every lane's term(i) to totals[i], for i below N.
template <int N, class Term>
MONTEGRAD_INLINE void add_warp_sums(Totals totals, Term term) {
  using R = decltype(term(0));
  if constexpr (N <= 6) {
    R own = 0;
    each<N>([&](int i) {
      const R sum = group_sum(term(i));
      if (lane() == i) own = sum;
    });
    totals.add(lane(), lane() < N, own);
  } else {
    const auto add_next_32 = [&](int first) {
      R x[warp_size];
      each<warp_size>([&](int i) { x[i] = first + i < N ? term(first + i) : R(0); });
      totals.add(first + lane(), first + lane() < N, transposed_sum(x));
    };
    if constexpr (N <= 2 * warp_size) {
      each<(N + warp_size - 1) / warp_size>([&](int k) { add_next_32(k * warp_size); });
    } else {
#pragma unroll 1
      for (int first = 0; first < N; first += warp_size) add_next_32(first);
    }
  }
}

/// Adds each lane's term(i) to totals[offset + i], where lanes have different offsets. Those that share one sum
/// by a tree in lane order, and the first of them adds the result.
template <int N, class Term>
MONTEGRAD_INLINE void scatter_warp_sums(Totals totals, int offset, Term term) {
  const u32 peers = __match_any_sync(all_lanes, offset);
  const u32 below = (1U << lane()) - 1;
  each<N>([&](int i) {
    auto sum = term(i);
    u32 above = peers & ~below & ~(1U << lane());
    for (u32 rank = __popc(peers & below); any_lane(above != 0); rank >>= 1) {
      const auto next = __shfl_sync(all_lanes, sum, above == 0 ? lane() : __ffs(above) - 1);
      if (above != 0) sum += next;
      above &= ~__ballot_sync(all_lanes, (rank & 1U) != 0);  // those have just been added to a lower peer
    }
    totals.add(offset + i, (peers & below) == 0, sum);
  });
}

/// For a small table, each lane has its own copy in shared memory: cell k is at cells[k * 32 + lane]. This adds
/// the copies to the totals and clears them.
template <int N, class R>
MONTEGRAD_INLINE void drain_table(Totals totals, R* cells) {
  __syncwarp();
  for (int first = 0; first < N; first += warp_size) {
    const int k = first + lane();
    R sums[4] = {};
    if (k < N) {
      each<warp_size>([&](int i) {
        R& cell = cells[k * warp_size + (i + lane()) % warp_size];  // staggered, to avoid bank conflicts
        sums[i % 4] += cell;
        cell = 0;
      });
    }
    totals.add(k, k < N, (sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
}

}  // namespace montegrad::kernels::cuda
