// Where a warp's sums go: a row of doubles that is its own, or exact totals that it shares with other warps.
#pragma once

#include "kernels/cuda/launch.hpp"
#include "kernels/cuda/limbs.hpp"

namespace montegrad::kernels::cuda {

/// Limb k of the total is at limbs[k * stride].
template <class R>
MONTEGRAD_INLINE void add_exactly(u64* limbs, u64 stride, R x) {
  constexpr LimbFormat format = limb_format<R>;
  u64 bits = 0;
  if constexpr (sizeof(R) == 4) {
    bits = bit_cast<u32>(x);
  } else {
    bits = bit_cast<u64>(x);
  }
  constexpr u64 leading_one = u64{1} << format.fraction_bits;
  constexpr int not_finite = (1 << format.exponent_bits) - 1;
  const int exponent = static_cast<int>(bits >> format.fraction_bits) & not_finite;
  if (exponent == not_finite) {
    if (!(x < 0)) atomicAdd(limbs + format.finite_limbs * stride, u64{1});
    if (!(x > 0)) atomicAdd(limbs + (format.finite_limbs + 1) * stride, u64{1});
    return;
  }
  const u64 digits = bits % leading_one + (exponent == 0 ? 0 : leading_one);
  const u32 position = exponent == 0 ? 0 : exponent - 1;
  const u32 shift = position % limb_bits;
  const u64 above = digits >> (limb_bits - shift);
  const u32 parts[] = {static_cast<u32>(digits << shift), static_cast<u32>(above),
                       static_cast<u32>(above >> limb_bits)};
  MONTEGRAD_UNROLL
  for (int k = 0; k < (sizeof(R) == 4 ? 2 : 3); ++k) {
    if (parts[k] != 0) atomicAdd(limbs + (position / limb_bits + k) * stride, x < 0 ? -u64{parts[k]} : u64{parts[k]});
  }
}

struct Totals {
  double* row;
  u64* limbs;  // null unless they are exact
  int width;

  /// The totals from this column on.
  MONTEGRAD_INLINE Totals operator+(int column) const {
    return limbs != nullptr ? Totals{nullptr, limbs + column, width} : Totals{row + column, nullptr, width};
  }

  /// All 32 lanes call it, and no two add to one column. For a row, the atomic only saves waiting for a load, and the
  /// barrier keeps the additions in order.
  template <class R>
  MONTEGRAD_INLINE void add(int column, bool adds, R x) const {
    if (limbs != nullptr) {
      if (adds) add_exactly(limbs + column, width, x);
    } else if (adds) {
      atomicAdd(row + column, static_cast<double>(x));
    }
    __syncwarp();
  }
};

}  // namespace montegrad::kernels::cuda
