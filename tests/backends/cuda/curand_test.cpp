// Alone in its file, because cuRAND's header declares CUDA's built-in variables.
#include <gtest/gtest.h>

#include <random>

#include "kernels/philox.hpp"

#define QUALIFIERS static inline
#include <curand_kernel.h>

TEST(Noise, PhiloxMatchesCurand) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto seed = random(), stream = random() >> (2 + trial % 62), block = random() >> (trial % 64);
    curandStatePhilox4_32_10_t state;
    curand_init(seed, block, 4 * stream, &state);
    const uint4 theirs = curand4(&state);
    const auto [ours] = montegrad::kernels::philox(seed, stream, block);
    ASSERT_EQ(std::vector(ours, ours + 4), (std::vector{theirs.x, theirs.y, theirs.z, theirs.w}));
  }
}
