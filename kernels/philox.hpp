#pragma once

#include "kernels/noise.hpp"

namespace montegrad::kernels {

/// Philox4x32-10 (Salmon et al., 2011) in plain C++. The words are those of cuRAND's
/// `curand_init(seed, subsequence = block, offset = 4 * stream)`.
MONTEGRAD_INLINE Words philox(u64 seed, u64 stream, u64 block) {
  Words c{{static_cast<u32>(stream), static_cast<u32>(stream >> 32), static_cast<u32>(block),
           static_cast<u32>(block >> 32)}};
  u32 key0 = static_cast<u32>(seed);
  u32 key1 = static_cast<u32>(seed >> 32);
  for (int round = 0; round < philox_rounds; ++round) {
    const u64 p0 = u64{philox_multiplier[0]} * c.word[0];
    const u64 p1 = u64{philox_multiplier[1]} * c.word[2];
    c = {{static_cast<u32>(p1 >> 32) ^ c.word[1] ^ key0, static_cast<u32>(p1),
          static_cast<u32>(p0 >> 32) ^ c.word[3] ^ key1, static_cast<u32>(p0)}};
    key0 += philox_key_step[0];
    key1 += philox_key_step[1];
  }
  return c;
}

}  // namespace montegrad::kernels
