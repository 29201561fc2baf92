// Shows that the simulator can fail. Each fault must end the process with the right complaint, and pass once fixed.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace {

constexpr int threads = 64;
constexpr unsigned all_lanes = 0xffffffff;

__global__ void block_barrier(int* out, bool fixed) {
  __shared__ int cells[threads];
  cells[threadIdx.x] = threadIdx.x;
  if (fixed) __syncthreads();
  out[threadIdx.x] = cells[threadIdx.x % 32];
}

/// Lanes that run in step give the right answer without the barrier, so only the race check can see this.
__global__ void warp_barrier(int* out, bool fixed) {
  __shared__ int cells[threads];
  cells[threadIdx.x] = threadIdx.x;
  if (fixed) __syncwarp();
  out[threadIdx.x] = cells[threadIdx.x ^ 1];
}

__global__ void divergent_barrier(int* out, bool fixed) {
  if (fixed || threadIdx.x % 2 == 0) __syncthreads();
  out[threadIdx.x] = 1;
}

__global__ void global_store(int* out, bool fixed) { out[threadIdx.x + (fixed ? 0 : 1)] = 1; }

__global__ void shared_store(int* out, bool fixed) {
  __shared__ int cells[threads];
  cells[threadIdx.x + (fixed ? 0 : 1)] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = cells[threadIdx.x ^ 1];
}

__global__ void absent_member(int* out, bool fixed) {
  int x = threadIdx.x;
  if (threadIdx.x % 32 < 16) x = __shfl_xor_sync(fixed ? 0xffff : all_lanes, x, 1);
  out[threadIdx.x] = x;
}

__global__ void missing_member(int* out, bool fixed) {
  out[threadIdx.x] = __ballot_sync(fixed ? all_lanes : 0xffff, threadIdx.x % 3);
}

__global__ void absent_source(int* out, bool fixed) {
  if (threadIdx.x < 16) out[threadIdx.x] = __shfl_xor_sync(0xffff, threadIdx.x, fixed ? 8 : 16);
}

__global__ void misaligned(int* out, bool fixed) {
  if (threadIdx.x == 0) *reinterpret_cast<double*>(out + (fixed ? 2 : 1)) = 1;
}

__global__ void unset_global(int* out, bool fixed) {
  if (fixed || threadIdx.x != 5) out[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) out[0] = out[5];
}

__global__ void unset_local(int* out, bool fixed) {
  int tape[100];
  for (int k = 0; k < blockDim.x - (fixed ? 0 : 1); ++k) tape[k] = k * k;
  out[threadIdx.x] = tape[threadIdx.x];
}

__global__ void unordered_sum(int* out, bool fixed) {
  if (threadIdx.x == 0) out[0] = 0;
  __syncthreads();
  fixed ? atomicAdd(out, 1) : atomicAdd(reinterpret_cast<float*>(out), 1.0F);
}

__global__ void fill(int* out) { out[threadIdx.x] = 7; }

void require(bool condition, const char* complaint) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", complaint);
  std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorName(status)); }

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void early_read(int* out, bool fixed) {
  int* pinned = nullptr;
  check(cudaMallocHost(&pinned, sizeof(int)));
  fill<<<1, threads>>>(out);
  check(cudaMemcpyAsync(pinned, out, sizeof(int), cudaMemcpyDeviceToHost));
  if (fixed) check(cudaStreamSynchronize(nullptr));
  require(*pinned == 7, "stale");
}

void wrong_stream(int* out, bool fixed) {
  const cudaStream_t stream = new_stream();
  int first = 0;
  fill<<<1, threads, 0, stream>>>(out);
  check(cudaMemcpyAsync(&first, out, sizeof first, cudaMemcpyDeviceToHost, fixed ? stream : new_stream()));
}

void large_shared(int* out, bool fixed) {
  if (fixed) check(cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  fill<<<1, threads, 64 << 10>>>(out);
}

struct Case {
  std::string name, complaint;
  std::function<void(int*, bool)> run;
};

template <auto kernel>
void launch(int* out, bool fixed) {
  kernel<<<1, threads>>>(out, fixed);
}

const std::vector<Case> cases{
    {"block_barrier", "race in shared memory", launch<block_barrier>},
    {"warp_barrier", "race in shared memory", launch<warp_barrier>},
    {"divergent_barrier", "bad barrier", launch<divergent_barrier>},
    {"global_store", "out of bounds: 4 bytes at global", launch<global_store>},
    {"shared_store", "out of bounds: 4 bytes at shared", launch<shared_store>},
    {"absent_member", "but only 0x0000ffff are here", launch<absent_member>},
    {"missing_member", "leaves out the lane", launch<missing_member>},
    {"absent_source", "undefined value", launch<absent_source>},
    {"misaligned", "misaligned", launch<misaligned>},
    {"unset_global", "uninitialised read", launch<unset_global>},
    {"unset_local", "undefined value", launch<unset_local>},
    {"unordered_sum", "sum in no fixed order", launch<unordered_sum>},
    {"early_read", "stale", early_read},
    {"wrong_stream", "uninitialised read", wrong_stream},
    {"large_shared", "cudaErrorInvalidValue", large_shared},
    {"large_block", "cudaErrorInvalidConfiguration",
     [](int* out, bool fixed) { fill<<<1, fixed ? threads : 1025>>>(out); }},
    {"host_dereference", "",  // a segmentation fault

     [](int* out, bool fixed) { fixed ? check(cudaMemset(out, 0, 4)) : void(*out = 0); }},
};

class PlantedFault : public testing::TestWithParam<Case> {
 protected:
  static void run(bool fixed) {
    int* out = nullptr;
    check(cudaMalloc(&out, threads * sizeof(int)));
    GetParam().run(out, fixed);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    std::_Exit(0);
  }
};
INSTANTIATE_TEST_SUITE_P(Simulator, PlantedFault, testing::ValuesIn(cases),
                         [](const auto& info) { return info.param.name; });

TEST_P(PlantedFault, IsCaught) {
  EXPECT_DEATH(run(false), GetParam().complaint);
  EXPECT_EXIT(run(true), testing::ExitedWithCode(0), "");
}

}  // namespace
