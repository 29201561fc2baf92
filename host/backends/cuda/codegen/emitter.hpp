#pragma once

#include <string>

#include "host/backends/cuda/codegen/layout.hpp"

namespace montegrad::cuda {

constexpr const char* kernel_name = "montegrad_kernel";

struct Kernel {
  std::string source;
  std::size_t scratch_bytes = 0;  // for each lane
};

/// The CUDA source of the sample stage. No name that a user gave appears in it. With `annotate`, comments give the
/// model's line for each draw; the text that is compiled and cached leaves them out.
Kernel emit(const ir::Schedule& schedule, const Layout& layout, bool annotate);

}  // namespace montegrad::cuda
