#pragma once

#include <string>

#include "host/backends/cuda/arrays/statements.hpp"

namespace montegrad::cuda {

/// One launch, or a loop of them.
struct Launching {
  int kernel = ir::none;
  Size blocks = 1;
  Size steps = 0;
  std::vector<Launching> body;
};

/// An array program as CUDA.
struct ArrayKernels {
  ArrayKernels(const arrays::Program& program, const ir::Symbols& symbols);

  std::string source;
  std::vector<std::string> names;
  std::vector<Launching> launches;
  std::vector<std::byte> constants;
  Size scratch_bytes = 0, kept_bytes = 0;
};

}  // namespace montegrad::cuda
