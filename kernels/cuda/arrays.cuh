// One sample's arrays.
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/long_sum.hpp"
#include "kernels/ops.hpp"

namespace montegrad::kernels::cuda {

/// An array that is too long for the stack. The lanes' elements alternate, so that a warp's accesses coalesce.
template <class T>
struct ScratchArray {
  T* first;

  MONTEGRAD_INLINE T& operator[](int i) const { return first[i * warp_size]; }
  MONTEGRAD_INLINE ScratchArray operator+(int i) const { return {first + i * warp_size}; }
};

/// ops::search. A few entries are all compared, which needs no indexing and so keeps a local array in registers.
template <int N, class Entries, class R>
MONTEGRAD_INLINE int search(Entries entries, R x) {
  if constexpr (N > 8) return ops::search(entries, N, x);
  int count = 0;
  each<N>([&](int i) { count += entries[i] <= x ? 1 : 0; });
  return count;
}

/// The sum of N terms, where add(j, sum) gives `sum` plus term j. It calls show(j, sum) with each sum so far.
template <class R, int N, class Add, class Show>
MONTEGRAD_INLINE R running_sum(Add add, Show show) {
  R low = -R(0);  // adding to it is free
  if constexpr (N <= max_short_sum) {
    each<N>([&](int j) { show(j, low = add(j, low)); });
    return low;
  } else {
    R high = 0;
#pragma unroll 1
    for (int first = 0; first < N; first += settle_period) {
#pragma unroll 4
      for (int j = first; j < ops::int_min(first + settle_period, N); ++j) show(j, high + (low = add(j, low)));
      settle(high, low);
    }
    return high;
  }
}

template <class R, int N, class Add>
MONTEGRAD_INLINE R sum_of(Add add) {
  return running_sum<R, N>(add, [](int, R) {});
}

}  // namespace montegrad::kernels::cuda
