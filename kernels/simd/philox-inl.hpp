// Philox for many blocks at once.
#if defined(MONTEGRAD_SIMD_PHILOX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MONTEGRAD_SIMD_PHILOX_INL
#undef MONTEGRAD_SIMD_PHILOX_INL
#else
#define MONTEGRAD_SIMD_PHILOX_INL
#endif

#include "kernels/simd/common-inl.hpp"

#if MONTEGRAD_VECTOR_FMA
HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {

using Wide = Tag<std::uint64_t>;
using Narrow = hn::Repartition<std::uint32_t, Wide>;
using Words64 = hn::Vec<Wide>;
using Words32 = hn::Vec<Narrow>;

/// One counter in each 64-bit lane. Only the low halves matter.
struct Counters {
  Words64 w[4];
};

/// One block in each 32-bit lane.
struct Blocks {
  Words32 w[4];
};

struct RoundKeys {
  HWY_INLINE explicit RoundKeys(u64 seed) {
    for (u32 round = 0; round < philox_rounds; ++round) {
      key[round][0] = hn::Set(Narrow(), static_cast<u32>(seed) + round * philox_key_step[0]);
      key[round][1] = hn::Set(Narrow(), static_cast<u32>(seed >> 32) + round * philox_key_step[1]);
    }
  }
  Words32 key[philox_rounds][2];
};

HWY_INLINE Words32 join(Words64 low, Words64 high) {
  return hn::OddEven(hn::BitCast(Narrow(), hn::ShiftLeft<32>(high)), hn::BitCast(Narrow(), low));
}

#if HWY_TARGET == HWY_AVX2

// With only 16 registers, enough blocks to hide a round's latency fit only if they are packed.
constexpr int philox_width = 4;

HWY_INLINE Words32 swap_middle_lanes(Words32 x) { return Words32{_mm256_shuffle_epi32(x.raw, 0xD8)}; }

/// The high halves of the products. One shuffle gathers them, which swaps the middle two of every four lanes.
HWY_INLINE Words32 high_halves(Words32 x, Words32 multiplier) {
  const Words32 odd = hn::BitCast(Narrow(), hn::ShiftRight<32>(hn::BitCast(Wide(), x)));
  const Vec<float> a = hn::BitCast(Tag<float>(), hn::MulEven(x, multiplier));
  const Vec<float> b = hn::BitCast(Tag<float>(), hn::MulEven(odd, multiplier));
  return hn::BitCast(Narrow(), Vec<float>{_mm256_shuffle_ps(a.raw, b.raw, 0xDD)});
}

/// The blocks of counters 2k and 2k + 1 go to the even and the odd lanes of blocks[k].
HWY_INLINE void philox_pairs(Counters (&c)[2 * philox_width], const RoundKeys& keys, Blocks (&blocks)[philox_width]) {
  // A low half meets the high half of the next round, whose lanes have been swapped twice. So words 1 and 3 are
  // always one swap from words 0 and 2.
  const auto swap_odd_words = [](Blocks& b) HWY_ATTR {
    b.w[1] = swap_middle_lanes(b.w[1]);
    b.w[3] = swap_middle_lanes(b.w[3]);
  };
  static_assert(philox_rounds % 2 == 0);
  MONTEGRAD_UNROLL
  for (Size k = 0; k < philox_width; ++k) {
    MONTEGRAD_UNROLL
    for (int j = 0; j < 4; ++j) blocks[k].w[j] = join(c[2 * k].w[j], c[2 * k + 1].w[j]);
    swap_odd_words(blocks[k]);
  }
  const Words32 m0 = hn::Set(Narrow(), philox_multiplier[0]), m1 = hn::Set(Narrow(), philox_multiplier[1]);
  MONTEGRAD_UNROLL
  for (const auto& key : keys.key) {
    MONTEGRAD_UNROLL
    for (Blocks& b : blocks) {
      b = {{hn::Xor(high_halves(b.w[2], m1), hn::Xor(b.w[1], key[0])), b.w[2] * m1,
            hn::Xor(high_halves(b.w[0], m0), hn::Xor(b.w[3], key[1])), b.w[0] * m0}};
    }
  }
  MONTEGRAD_UNROLL
  for (Blocks& b : blocks) swap_odd_words(b);
}

#else

constexpr int philox_width = 2;

HWY_INLINE void philox_pairs(Counters (&c)[2 * philox_width], const RoundKeys& keys, Blocks (&blocks)[philox_width]) {
  MONTEGRAD_UNROLL
  for (const auto& key : keys.key) {
    MONTEGRAD_UNROLL
    for (Counters& x : c) {
      const Words64 p0 = hn::MulEven(hn::BitCast(Narrow(), x.w[0]), hn::Set(Narrow(), philox_multiplier[0]));
      const Words64 p1 = hn::MulEven(hn::BitCast(Narrow(), x.w[2]), hn::Set(Narrow(), philox_multiplier[1]));
      x = {{hn::Xor(hn::ShiftRight<32>(p1), hn::Xor(x.w[1], hn::BitCast(Wide(), key[0]))), p1,
            hn::Xor(hn::ShiftRight<32>(p0), hn::Xor(x.w[3], hn::BitCast(Wide(), key[1]))), p0}};
    }
  }
  MONTEGRAD_UNROLL
  for (Size k = 0; k < Size{4} * philox_width; ++k)
    blocks[k / 4].w[k % 4] = join(c[k / 4 * 2].w[k % 4], c[k / 4 * 2 + 1].w[k % 4]);
}

#endif

}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
