#include "tests/backends/cuda/simulated.hpp"

#include <cstdlib>
#include <cstring>

#include "host/backends/cuda/codegen/emitter.hpp"

namespace support {
namespace {

std::vector<double> waves(int size) {
  std::vector<double> values(size);
  for (int k = 0; k < size; ++k) values[k] = std::sin(k);
  return values;
}

}  // namespace

OnSimulator::OnSimulator() {
  setenv("CUDA_HOME", SIMULATED_TOOLKIT, 1);  // NOLINT(concurrency-mt-unsafe)
  machine = {};
  journal = {.is_kept = true};
  EXPECT_EQ(cudaSetDevice(0), cudaSuccess);
  ptxsim::set_current_context(nullptr);
}

mg::Program OnSimulator::on_gpu(const Model& model, mg::CompileOptions options) {
  options.device = mg::Device::gpu;
  return mg::compile(model, options);
}

std::vector<OnSimulator::Launched> OnSimulator::launches_of(const std::function<void()>& run) {
  ptxsim::journal() = {.is_kept = true};
  run();
  std::vector<Launched> found;
  for (const ptxsim::LaunchRecord& record : ptxsim::journal().launches) {
    if (record.kernel != mg::cuda::kernel_name) continue;
    std::memcpy(&found.emplace_back(record.warps).launch, record.arguments.data(), sizeof(mg::kernels::cuda::Launch));
  }
  return found;
}

TableModel::TableModel(int size) : prizes("prizes", waves(size)) {}

}  // namespace support
