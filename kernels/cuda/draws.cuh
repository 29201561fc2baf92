// Noise on the device, from cuRAND's Philox. Its one small header compiles in a tenth of a second, where
// curand_kernel.h takes two. Where that header is not installed, the host's Philox gives the same words.
#pragma once

#ifdef MONTEGRAD_WITHOUT_CURAND
#include "kernels/philox.hpp"
#else
#include <curand_philox4x32_x.h>
#endif

#include "kernels/cuda/warp.cuh"
#include "kernels/sobol.hpp"

namespace montegrad::kernels::cuda {

struct Philox {
  MONTEGRAD_INLINE Words operator()(u64 seed, u64 stream, u64 block) const {
#ifdef MONTEGRAD_WITHOUT_CURAND
    return philox(seed, stream, block);
#else
    const uint4 counter = {static_cast<u32>(stream), static_cast<u32>(stream >> 32), static_cast<u32>(block),
                           static_cast<u32>(block >> 32)};
    const uint2 key = {static_cast<u32>(seed), static_cast<u32>(seed >> 32)};
    const uint4 w = curand_Philox4x32_10(counter, key);
    return {{w.x, w.y, w.z, w.w}};
#endif
  }
};

template <class R, bool Normal>
MONTEGRAD_INLINE Quad<R> draw_quad(const Slice& slice, u64 stream, u64 address) {
  return make_quad<R, Normal>(Philox(), slice.seed, stream, address);
}

/// The quad's next value. Moving the rest down, unlike an index, keeps the quad in registers.
template <class R>
MONTEGRAD_INLINE R take(Quad<R>& quad) {
  const R first = quad.value[0];
  each<3>([&](int i) { quad.value[i] = quad.value[i + 1]; });
  return first;
}

template <class R, bool Normal>
MONTEGRAD_INLINE R draw_one(const Slice& slice, u64 stream, u64 address, int place) {
  const Quad<R> quad = draw_quad<R, Normal>(slice, stream, address);
  return place < 2 ? (place == 0 ? quad.value[0] : quad.value[1]) : (place == 2 ? quad.value[2] : quad.value[3]);
}

/// One sample's value of a quad that four samples share.
template <class R, bool Normal>
MONTEGRAD_INLINE R draw_alone(const Slice& slice, u64 sample, u64 address) {
  return draw_one<R, Normal>(slice, shared_stream(sample), address, place_in_quad(sample));
}

template <class R, bool Normal, int N, class Array>
MONTEGRAD_INLINE void draw_array(Array& out, const Slice& slice, u64 sample, u64 address) {
  const auto fill = [&](int q) {
    const Quad<R> quad = draw_quad<R, Normal>(slice, sample, address + q);
    each<4>([&](int i) {
      if (4 * q + i < N) out[4 * q + i] = quad.value[i];
    });
  };
  if constexpr (N <= 64) {
    each<(N + 3) / 4>(fill);
  } else {
#pragma unroll 1
    for (int q = 0; q < (N + 3) / 4; ++q) fill(q);
  }
}

}  // namespace montegrad::kernels::cuda
