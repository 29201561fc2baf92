#include "tests/support/buffers.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#ifdef MONTEGRAD_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace support {
namespace {

template <class T>
std::vector<double> collect_as(const mg::ExternalProgram& program, std::size_t samples, std::uint64_t seed) {
  constexpr std::size_t rows = 4096;
  const Buffer<T> draws(rows * program.draw_size()), costs(rows);
  std::vector<double> all;
  const auto keep = [&](const mg::Chunk& chunk) {
    wait_for_device();
    std::ranges::copy(draws.span.first(chunk.samples * program.draw_size()), std::back_inserter(all));
    std::ranges::fill(costs.span, 0);
  };
  program.estimate({draws.span, costs.span}, keep, {.samples = samples, .seed = seed});
  return all;
}

}  // namespace

std::shared_ptr<void> allocate_anywhere(std::size_t bytes) {
#ifdef MONTEGRAD_WITH_CUDA
  if (mg::gpu_available()) {
    void* memory = nullptr;
    if (cudaMallocManaged(&memory, bytes) != cudaSuccess) throw std::bad_alloc();
    return {std::memset(memory, 0, bytes), cudaFree};
  }
#endif
  return std::make_shared<double[]>(bytes / sizeof(double) + 1);
}

void wait_for_device() {
#ifdef MONTEGRAD_WITH_CUDA
  if (mg::gpu_available()) {
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }
#endif
}

std::vector<double> collect(const mg::ExternalProgram& program, const mg::CompileOptions& options, std::size_t samples,
                            std::uint64_t seed) {
  return options.precision == Precision::float32 ? collect_as<float>(program, samples, seed)
                                                 : collect_as<double>(program, samples, seed);
}

}  // namespace support
