// Takes the place of the CUDA runtime in a build without the toolkit.
#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {

std::unique_ptr<Gpu> open_gpu(std::optional<int> /*index*/) {
  throw NoGpu(
      "Device::gpu cannot be used: montegrad was built without CUDA. Use Device::cpu, or build it again with "
      "the CUDA toolkit, 12.8 or later.");
}

std::optional<int> gpu_in_turn(int /*turn*/) { return std::nullopt; }

}  // namespace montegrad::cuda
