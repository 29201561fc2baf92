#pragma once

#include "tests/simulator/machine/cost.hpp"
#include "tests/simulator/machine/memory.hpp"

namespace ptxsim {

using Triple = std::array<u32, 3>;

inline u64 volume(const Triple& size) { return u64{size[0]} * size[1] * size[2]; }

struct Launch {
  const Module* module = nullptr;
  const Function* kernel = nullptr;
  Triple grid{}, block{};
  u64 dynamic_shared_bytes = 0;
  Region params;
  int device = 0;
};

/// Runs one block after another. It fails at the first broken rule.
LaunchCost run(Launch& launch, GlobalMemory& memory);

}  // namespace ptxsim
