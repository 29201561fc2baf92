#pragma once

#include "host/backends/backend.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {

/// The schedule must outlive the result.
std::unique_ptr<backend::Executable> compile(const ir::Schedule& schedule, std::unique_ptr<Gpu> gpu);

}  // namespace montegrad::cuda
