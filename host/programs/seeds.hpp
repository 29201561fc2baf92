#pragma once

#include <cstdint>

#include "kernels/philox.hpp"

namespace montegrad::detail {

/// The seed for the next run of a sequence. Adding 1 would make the sequences from seeds 1 and 2 share their noise.
inline std::uint64_t next_seed(std::uint64_t seed) {
  const kernels::Words words = kernels::philox(seed, 0, ~kernels::u64{0});
  return std::uint64_t{words.word[1]} << 32 | words.word[0];
}

}  // namespace montegrad::detail
