// The order of a sum must depend on neither the GPU nor the ranks. That rules out the device-wide algorithms, whose
// order follows the card's size and the input's length. CUB's WarpReduce adds lanes in neighbouring pairs, which is the
// very tree that the kernel below it and the host above it use. The tests of shares on the GPU hold it to that.
#include <thrust/execution_policy.h>
#include <thrust/functional.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/error.h>
#include <thrust/system_error.h>
#include <thrust/tabulate.h>
#include <thrust/transform_reduce.h>

#include <algorithm>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/reduce.hpp"

namespace montegrad::kernels::cuda {
namespace {

constexpr int threads_per_block = 256;
constexpr int rows_per_lane = max_rows_at_once / 32;

/// A team of lanes makes each total. Neighbouring teams take neighbouring columns, and so share what they load.
template <int Lanes>
__global__ void __launch_bounds__(threads_per_block) sum_rows_kernel(RowSums task) {
  using Reduce = cub::WarpReduce<double, Lanes>;
  __shared__ typename Reduce::TempStorage storage[threads_per_block / Lanes];
  const unsigned cell = blockIdx.x * (threads_per_block / Lanes) + threadIdx.x / Lanes;
  const bool is_wanted = cell < static_cast<unsigned>(task.sums) * task.columns;
  const int first = threadIdx.x % Lanes * rows_per_lane;
  const double* from = task.rows + (std::ptrdiff_t{cell / task.columns} * task.rows_per_sum + first) * task.row_stride +
                       cell % task.columns;
  const auto term = [&](int k) { return is_wanted && first + k < task.rows_per_sum ? from[k * task.row_stride] : 0.0; };
  static_assert(rows_per_lane == 4);
  const double total = Reduce(storage[threadIdx.x / Lanes]).Sum((term(0) + term(1)) + (term(2) + term(3)));
  if (is_wanted && first == 0) task.result[cell] = total;
}

template <int Lanes = 32>
void launch_sum_rows(const RowSums& task, cudaStream_t stream) {
  if constexpr (Lanes > 1) {
    if (task.rows_per_sum < Lanes * rows_per_lane) return launch_sum_rows<Lanes / 2>(task, stream);
  }
  const std::ptrdiff_t threads = std::ptrdiff_t{task.sums} * task.columns * Lanes;
  sum_rows_kernel<Lanes><<<(threads + threads_per_block - 1) / threads_per_block, threads_per_block, 0, stream>>>(task);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
    throw thrust::system_error(status, thrust::cuda_category());
}

struct LimbValue {
  const long long* first;
  std::ptrdiff_t stride;
  LimbFormat format;

  __host__ __device__ double operator()(int limb) const {
    const long long digits = first[limb * stride];
    if (digits == 0) return 0;
    if (limb >= format.finite_limbs) return limb == format.finite_limbs ? HUGE_VAL : -HUGE_VAL;
    return ldexp(static_cast<double>(digits), format.least_exponent + limb * limb_bits);
  }
};

struct ExactTotal {
  ExactTotals task;

  __host__ __device__ double operator()(std::ptrdiff_t cell) const {
    const std::ptrdiff_t column = cell % task.columns;
    const LimbValue value{task.limbs + (cell - column) * task.format.words + column, task.columns, task.format};
    const thrust::counting_iterator<int> limb(0);
    return thrust::transform_reduce(thrust::seq, limb, limb + task.format.words, value, 0.0, thrust::plus<double>());
  }
};

}  // namespace

void sum_rows(RowSums task, void* stream) {
  if (task.columns == 0) return;
  while (task.rows_per_sum > max_rows_at_once) {
    RowSums part = task;
    part.rows_per_sum = max_rows_at_once;
    task.rows_per_sum /= max_rows_at_once;
    part.sums *= task.rows_per_sum;
    task.rows = part.result = task.spare;
    task.row_stride = task.columns;
    task.spare += std::ptrdiff_t{part.sums} * task.columns;
    launch_sum_rows(part, static_cast<cudaStream_t>(stream));
  }
  launch_sum_rows(task, static_cast<cudaStream_t>(stream));
}

void sum_limbs(const ExactTotals& task, void* stream) {
  thrust::tabulate(thrust::cuda::par_nosync.on(static_cast<cudaStream_t>(stream)), task.result,
                   task.result + std::ptrdiff_t{task.segments} * task.columns, ExactTotal{task});
}

}  // namespace montegrad::kernels::cuda
