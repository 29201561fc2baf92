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
__global__ void __launch_bounds__(threads_per_block) sum_rows_kernel(RowSums job) {
  using Reduce = cub::WarpReduce<double, Lanes>;
  __shared__ typename Reduce::TempStorage storage[threads_per_block / Lanes];
  const unsigned cell = blockIdx.x * (threads_per_block / Lanes) + threadIdx.x / Lanes;
  const bool is_wanted = cell < static_cast<unsigned>(job.sums) * job.columns;
  const int first = threadIdx.x % Lanes * rows_per_lane;
  const double* from =
      job.rows + (std::ptrdiff_t{cell / job.columns} * job.rows_per_sum + first) * job.row_stride + cell % job.columns;
  const auto term = [&](int k) { return is_wanted && first + k < job.rows_per_sum ? from[k * job.row_stride] : 0.0; };
  static_assert(rows_per_lane == 4);
  const double total = Reduce(storage[threadIdx.x / Lanes]).Sum((term(0) + term(1)) + (term(2) + term(3)));
  if (is_wanted && first == 0) job.result[cell] = total;
}

template <int Lanes = 32>
void launch_sum_rows(const RowSums& job, cudaStream_t stream) {
  if constexpr (Lanes > 1) {
    if (job.rows_per_sum < Lanes * rows_per_lane) return launch_sum_rows<Lanes / 2>(job, stream);
  }
  const std::ptrdiff_t threads = std::ptrdiff_t{job.sums} * job.columns * Lanes;
  sum_rows_kernel<Lanes><<<(threads + threads_per_block - 1) / threads_per_block, threads_per_block, 0, stream>>>(job);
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
  ExactTotals job;

  __host__ __device__ double operator()(std::ptrdiff_t cell) const {
    const std::ptrdiff_t column = cell % job.columns;
    const LimbValue value{job.limbs + (cell - column) * job.format.words + column, job.columns, job.format};
    const thrust::counting_iterator<int> limb(0);
    return thrust::transform_reduce(thrust::seq, limb, limb + job.format.words, value, 0.0, thrust::plus<double>());
  }
};

}  // namespace

void sum_rows(RowSums job, void* stream) {
  if (job.columns == 0) return;
  while (job.rows_per_sum > max_rows_at_once) {
    RowSums part = job;
    part.rows_per_sum = max_rows_at_once;
    job.rows_per_sum /= max_rows_at_once;
    part.sums *= job.rows_per_sum;
    job.rows = part.result = job.spare;
    job.row_stride = job.columns;
    job.spare += std::ptrdiff_t{part.sums} * job.columns;
    launch_sum_rows(part, static_cast<cudaStream_t>(stream));
  }
  launch_sum_rows(job, static_cast<cudaStream_t>(stream));
}

void sum_limbs(const ExactTotals& job, void* stream) {
  thrust::tabulate(thrust::cuda::par_nosync.on(static_cast<cudaStream_t>(stream)), job.result,
                   job.result + std::ptrdiff_t{job.segments} * job.columns, ExactTotal{job});
}

}  // namespace montegrad::kernels::cuda
