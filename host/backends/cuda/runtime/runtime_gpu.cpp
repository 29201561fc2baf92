// A Gpu on the CUDA runtime, which is linked statically so that programs start with no driver.
#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <mutex>
#include <set>

#include "host/backends/cuda/compiler/kernel_cache.hpp"
#include "host/backends/cuda/compiler/nvrtc.hpp"
#include "host/backends/cuda/runtime/context.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {
namespace {

/// Starting a context takes a good part of a second, so one that has run a kernel lasts as long as the process.
void keep_for_good(const Context& context) {
  static std::mutex mutex;
  static auto* kept = new std::set<Context>;
  const std::scoped_lock lock(mutex);
  kept->insert(context);
}

class RuntimeGpu : public Gpu {
 public:
  explicit RuntimeGpu(int device) : device_(device) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_), "reading the GPU's properties");
    int has_watchdog = 0;
    check(cudaDeviceGetAttribute(&has_watchdog, cudaDevAttrKernelExecTimeout, device_), "reading the GPU's properties");
    architecture_ = 10 * properties.major + properties.minor;
    constexpr int oldest = 75;  // the oldest that CUDA 13 compiles for
    if (architecture_ < oldest) {
      throw Error(fmt::format("Device::gpu cannot be used: {} is sm_{}, and must be sm_{} or later. Use Device::cpu.",
                              properties.name, architecture_, oldest));
    }
    const Compiler& compiler = Compiler::installed();
    compiler.require_support_for(architecture_);
    card_ = {
        .name = properties.name,
        .index = device_,
        .processors = properties.multiProcessorCount,
        .resident_warps = properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor / properties.warpSize,
        .memory = properties.totalGlobalMem,
        .has_watchdog = has_watchdog != 0,
        .note = compiler.note()};

    context_ = context_on(device_);
    const ContextScope scope(context_);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    stream_ = owned<cudaStreamDestroy>(stream, context_);
  }

  const Card& card() const override { return card_; }

  std::vector<Function> load(const std::string& source, const std::vector<std::string>& names) override {
    keep_for_good(context_);
    const ContextScope scope(context_);
    struct Library {
      std::shared_ptr<const std::string> cubin;  // kept, since the runtime may load it lazily
      std::shared_ptr<CUlib_st> handle;
    };
    const auto library = std::make_shared<Library>(Library{cached_cubin(source, architecture_)});
    cudaLibrary_t handle = nullptr;
    check(cudaLibraryLoadData(&handle, library->cubin->data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "loading the kernel");
    library->handle = owned<cudaLibraryUnload>(handle, context_);
    std::vector<Function> functions;
    for (const std::string& name : names) {
      cudaKernel_t kernel = nullptr;
      check(cudaLibraryGetKernel(&kernel, handle, name.c_str()), "finding the kernel");
      functions.emplace_back(library, kernel);
    }
    return functions;
  }

  Buffer allocate_on_host(std::size_t bytes) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes), "allocating pinned memory");
    return owned<cudaFreeHost>(static_cast<std::byte*>(memory), context_);
  }

  Buffer allocate(std::size_t bytes) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), fmt::format("allocating {} bytes", bytes));
    return owned<cudaFree>(static_cast<std::byte*>(memory), context_);
  }

  void upload(std::byte* to, std::span<const std::byte> from, void* stream) override {
    const ContextScope scope(context_);
    check(cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, on(stream)), "uploading inputs");
  }

  bool can_reach(const void* memory) override {
    const ContextScope scope(context_);
    return is_reachable_from(device_, memory);
  }

  void fill(std::span<std::byte> memory, std::byte value, void* stream) override {
    const ContextScope scope(context_);
    check(cudaMemsetAsync(memory.data(), static_cast<int>(value), memory.size(), on(stream)), "clearing a buffer");
  }

  void launch(const Function& kernel, const Grid& grid, const void** arguments, void* stream) override {
    const ContextScope scope(context_);
    // The runtime only reads the arguments.
    check(cudaLaunchKernel(kernel.get(), dim3(grid.blocks, grid.rows), dim3(grid.threads),
                           const_cast<void**>(arguments), 0, on(stream)),
          "launching the kernel");
  }

  void reduce(const kernels::cuda::RowSums& job, void* stream) override {
    call_thrust([&] { sum_rows(job, on(stream)); });
  }
  void reduce(const kernels::cuda::ExactTotals& job, void* stream) override {
    call_thrust([&] { sum_limbs(job, on(stream)); });
  }

  void wait(void* stream) override {
    const ContextScope scope(context_);
    check(cudaStreamSynchronize(on(stream)), "running the kernel");
  }

  void download(std::span<double> to, const double* from, void* stream) override {
    const ContextScope scope(context_);
    check(cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost, on(stream)), "copying totals back");
    wait(stream);
  }

 private:
  cudaStream_t on(void* stream) const { return stream != nullptr ? static_cast<cudaStream_t>(stream) : stream_.get(); }

  template <class Call>
  void call_thrust(Call call) {
    const ContextScope scope(context_);
    static_cast<void>(cudaGetLastError());  // Thrust would report an old error, even the caller's, as its own
    try {
      call();
    } catch (const std::exception& error) {
      throw Error(fmt::format("Thrust failed while summing: {}. Check the GPU with nvidia-smi, or use Device::cpu.",
                              error.what()));
    }
  }

  int device_;
  int architecture_ = 0;
  Card card_;
  Context context_;
  std::shared_ptr<CUstream_st> stream_;
};

/// At least 1.
int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  static_cast<void>(cudaGetLastError());
  int driver = 0;
  static_cast<void>(cudaDriverGetVersion(&driver));
  const auto message = [](const std::string& cause) {
    return fmt::format("Device::gpu cannot be used: {}. Device::cpu needs none of it.", cause);
  };
  if (driver == 0) throw NoGpu(message("this machine has no NVIDIA driver"));
  if (status == cudaSuccess || status == cudaErrorNoDevice) throw NoGpu(message("CUDA sees no GPU"));
  const auto version = [](int number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); };
  throw Error(
      message(fmt::format("{}. The driver is for CUDA {}, and montegrad was built with CUDA {}{}",
                          cudaGetErrorString(status), version(driver), version(CUDART_VERSION),
                          status == cudaErrorInsufficientDriver ? ": update the one, or rebuild the other" : "")));
}

}  // namespace

std::unique_ptr<Gpu> open_gpu(std::optional<int> index) {
  const int count = count_gpus();
  const int device = index ? *index : current_device().value_or(0);
  if (device < 0 || device >= count) {
    throw BadGpuIndex(
        fmt::format("gpu_index is {}; it must be from 0 to {}. Check CUDA_VISIBLE_DEVICES.", device, count - 1));
  }
  return std::make_unique<RuntimeGpu>(device);
}

std::optional<int> gpu_in_turn(int turn) try {
  const int count = count_gpus();
  return current_device() ? std::nullopt : std::optional(turn % count);
} catch (const Error&) {
  return std::nullopt;  // open_gpu will say why
}

}  // namespace montegrad::cuda
