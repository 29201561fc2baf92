// Totals that are exact, and so the same in whatever order warps add to them.
//
// A total is a fixed-point number that spans the whole range of the floating-point type. It is held in limbs, each
// worth 2^32 times the one before. A limb is a signed 64-bit word that takes 32 bits of each term, so 2^31 terms need
// no carry. Two more words count the terms of +inf and of -inf, and a NaN counts as one of each.
#pragma once

namespace montegrad::kernels::cuda {

constexpr int limb_bits = 32;
constexpr double max_exact_terms = 0x1p31;

struct LimbFormat {
  int fraction_bits, exponent_bits;
  int finite_limbs;
  int least_exponent;  // of the lowest bit of the first limb
  int words;
};

template <class R>
constexpr LimbFormat limb_format = sizeof(R) == 4 ? LimbFormat{23, 8, 9, -149, 11} : LimbFormat{52, 11, 66, -1074, 68};

}  // namespace montegrad::kernels::cuda
