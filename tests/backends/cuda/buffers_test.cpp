// Outside costs in true device buffers of exactly the size needed, on each kind of stream.
#include "tests/backends/cuda/own_kernel.hpp"
#include "tests/backends/cuda/simulated.hpp"

namespace {

using support::expect_error;

struct Outside {
  static constexpr int width = 3;

  explicit Outside(bool has_slopes, std::optional<int> gpu = {})
      : has_slopes(has_slopes), on_gpu(compile({.device = mg::Device::gpu, .gpu_index = gpu})), on_cpu(compile({})) {}

  mg::ExternalProgram compile(const mg::CompileOptions& options) const {
    return mg::compile_external([&] { return mg::DiagonalNormal(loc, Vector::filled(width, 0.01)); },
                                {options, has_slopes});
  }
  std::span<float> on_device(std::size_t count) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, count * sizeof(float)), cudaSuccess);
    owned.emplace_back(memory, cudaFree);
    return {static_cast<float*>(memory), count};
  }
  mg::ExternalBuffers<float> buffers(std::size_t rows, cudaStream_t stream = nullptr) {
    return {on_device(rows * width), on_device(rows), on_device(has_slopes ? rows * width : 0), {}, stream};
  }
  mg::Estimate run(const mg::ExternalBuffers<float>& b, std::uint64_t samples, float scale = 1, int skipped = 0) const {
    return on_gpu.estimate(b, [&](const mg::Chunk& chunk) { enqueue_squares(b, chunk.samples - skipped, scale); },
                           {.samples = samples});
  }
  void expect_agreement(const mg::ExternalBuffers<float>& b, std::uint64_t samples) const {
    const auto cost = [](const mg::ExternalSample& s) {
      float total = 0;
      for (const double z : s.draw) total += static_cast<float>(z) * static_cast<float>(z);
      for (std::size_t k = 0; k < s.draw_gradient.size(); ++k) s.draw_gradient[k] = 2 * s.draw[k];
      return total;
    };
    support::expect_close(run(b, samples), on_cpu.estimate(cost, {.samples = samples}), {loc}, Precision::float32);
  }

  bool has_slopes;
  mg::Param<Vector> loc{"loc", {0.01, 0.02, -0.03}};
  mg::ExternalProgram on_gpu, on_cpu;
  std::vector<std::shared_ptr<void>> owned;
};

class DeviceBuffers : public support::OnSimulator {
 protected:
  static cudaStream_t new_stream(unsigned flags) {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, flags), cudaSuccess);
    return stream;
  }
};

TEST_F(DeviceBuffers, AgreeWithTheCpuOnEveryKindOfStream) {
  for (const bool has_slopes : {false, true}) {
    Outside outside(has_slopes);
    for (cudaStream_t stream :
         {cudaStream_t{}, cudaStreamPerThread, new_stream(cudaStreamDefault), new_stream(cudaStreamNonBlocking)}) {
      for (const std::size_t rows : {32, 33, 40, 100, 1000}) {
        const mg::ExternalBuffers<float> buffers = outside.buffers(rows, stream);
        for (const std::uint64_t samples : {1, 7, 41, 100, 1001}) outside.expect_agreement(buffers, samples);
      }
    }
  }
}

TEST_F(DeviceBuffers, StayOnTheGpuAndOnTheCallersStream) {
  Outside outside(false);
  const mg::ExternalBuffers<float> buffers = outside.buffers(64, new_stream(cudaStreamNonBlocking));
  EXPECT_EQ(launches_of([&] { outside.run(buffers, 256); }).size(), 8);
  for (const ptxsim::LaunchRecord& launch : journal.launches) EXPECT_EQ(launch.stream, buffers.cuda_stream);
  EXPECT_EQ(journal.bytes_uploaded, 0);
}

TEST_F(DeviceBuffers, MistakesAreErrorsAndTheProgramRecovers) {
  Outside outside(false);
  const mg::ExternalBuffers<float> buffers = outside.buffers(100);
  expect_error([&] { outside.run(buffers, 1000, 1, 1); }, {"the cost is", "finite"});
  std::vector<float> host(100);
  expect_error([&] { outside.run({buffers.draws, host}, 100); }, {"costs buffer is not in this GPU's memory"});
  outside.loc.set({1, 1, 1});
  expect_error([&] { outside.run(buffers, 1000, 1e38F); }, {"must be finite"});
  outside.loc.set({0.01, 0, 0});
  outside.expect_agreement(buffers, 1000);
}

TEST_F(DeviceBuffers, MustBeOnTheProgramsGpu) {
  machine.devices = 2;
  Outside second(false, 1);
  cudaStream_t on_the_first = new_stream(cudaStreamDefault);
  expect_error([&] { second.run(second.buffers(100), 100); }, {"not in this GPU's memory"});
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  second.expect_agreement(second.buffers(100), 1000);
  expect_error([&] { second.run(second.buffers(100, on_the_first), 100); }, {"CUDA failed"});
}

TEST_F(DeviceBuffers, MayBelongToTheCallersOwnContext) {
  ptxsim::set_current_context(ptxsim::create_context(0));
  Outside outside(true);
  outside.expect_agreement(outside.buffers(100), 1000);
}

}  // namespace
