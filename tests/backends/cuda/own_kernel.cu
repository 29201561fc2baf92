#include "tests/backends/cuda/own_kernel.hpp"

namespace {

__global__ void squares(const float* draws, float* costs, float* slopes, unsigned rows, unsigned width, float scale) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  costs[row] = 0;
  for (unsigned k = row * width; k < (row + 1) * width; ++k) {
    costs[row] += scale * draws[k] * draws[k];
    if (slopes != nullptr) slopes[k] = scale * 2 * draws[k];
  }
}

}  // namespace

void enqueue_squares(const montegrad::ExternalBuffers<float>& b, unsigned rows, float scale) {
  squares<<<rows / 64 + 1, 64, 0, static_cast<cudaStream_t>(b.cuda_stream)>>>(
      b.draws.data(), b.costs.data(), b.draw_gradients.data(), rows, b.draws.size() / b.costs.size(), scale);
}
