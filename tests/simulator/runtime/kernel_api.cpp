// Loading and launching, both for NVRTC's kernels and for those that nvcc registers.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "tests/simulator/runtime/images.hpp"
#include "tests/simulator/runtime/state.hpp"

using namespace ptxsim;

/// It is parsed for each device that uses it, since each has its own global variables.
struct CUlib_st {
  std::function<Image()> read;
  int registers = 0;
  std::map<int, Module> modules;
};

struct CUkern_st {
  std::shared_ptr<CUlib_st> library;
  std::string name;
  u64 max_dynamic_shared = 0;  // once the caller has opted in
};

namespace {

constexpr u64 default_shared = 48 << 10, max_shared = 227 << 10, max_stack = 512 << 10;

struct Registry {
  std::map<const void*, std::shared_ptr<CUlib_st>> libraries;
  std::map<const void*, std::shared_ptr<CUkern_st>> kernels;  // by handle, and by host function
};
Registry& registry() {
  static auto* made = new Registry;
  return *made;
}

CUlib_st* add_library(std::function<Image()> read) {
  const auto library = std::make_shared<CUlib_st>(std::move(read));
  return (registry().libraries[library.get()] = library).get();
}

std::shared_ptr<CUkern_st> add_kernel(const void* library, const char* name) {
  const auto kernel = std::make_shared<CUkern_st>(registry().libraries.at(library), name);
  return registry().kernels[kernel.get()] = kernel;
}

CUkern_st* find_kernel(const void* key) {
  const auto found = registry().kernels.find(key);
  return found != registry().kernels.end() ? found->second.get() : nullptr;
}

const Module& load(State& s, CUlib_st& library) {
  const int device = s.use_context()->device;
  if (!library.modules.contains(device)) {
    Image image = library.read();
    library.registers = image.registers;
    library.modules[device] = parse(std::move(image.ptx), [&](std::span<const u8> contents) {
      Allocation& made = s.memory.allocate(contents.size(), Residence::device, device);
      std::ranges::copy(contents, made.region.data.begin());
      std::ranges::fill(made.region.state, Byte::set);
      return made.address;
    });
  }
  return library.modules[device];
}

const Function* find_function(State& s, const CUkern_st* kernel) {
  if (kernel == nullptr) return nullptr;
  const std::vector<Function>& functions = load(s, *kernel->library).functions;
  const auto found = std::ranges::find(functions, kernel->name, &Function::name);
  return found != functions.end() && found->is_kernel ? &*found : nullptr;
}

cudaError_t check_limits(const Launch& launch, const CUkern_st& kernel) {
  const Function& function = *launch.kernel;
  const u64 threads = volume(launch.block);
  if (threads == 0 || threads > 1024 || launch.block[2] > 64 || volume(launch.grid) == 0 ||
      launch.grid[0] > 0x7fffffff || launch.grid[1] > 65535 || launch.grid[2] > 65535)
    return cudaErrorInvalidConfiguration;
  const u64 dynamic_limit =
      kernel.max_dynamic_shared != 0 ? kernel.max_dynamic_shared : default_shared - function.shared_bytes;
  if (threads > function.max_threads || launch.dynamic_shared_bytes > dynamic_limit || function.stack_bytes > max_stack)
    return cudaErrorInvalidValue;
  return threads * kernel.library->registers > h100::registers_per_processor ? cudaErrorLaunchOutOfResources
                                                                             : cudaSuccess;
}

/// The driver keeps a stack for every thread that could be resident. A context comes with small ones.
bool reserve_stacks(State& s, const Launch& launch) {
  constexpr u64 default_stack = 1024;
  const u64 stack = launch.kernel->stack_bytes;
  const u64 needed = (stack - std::min(stack, default_stack)) * h100::processors * h100::threads_per_processor;
  u64& reserved = s.reserved_stacks[launch.device];
  if (needed <= reserved) return true;
  if (s.memory.used_on(launch.device) + needed > s.settings.memory) return false;
  reserved = needed;
  return true;
}

Region copy_arguments(const Function& function, void** arguments) {
  Region params(function.params);
  for (const Variable& param : function.params) std::memcpy(&params.data[param.offset], *arguments++, param.bytes);
  std::ranges::replace(params.state, Byte::unset, Byte::set);
  return params;
}

struct Configuration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::vector<Configuration> configurations;

}  // namespace

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*jit*/, void** /*jit_values*/,
                                unsigned /*jit_count*/, cudaLibraryOption* /*options*/, void** /*values*/,
                                unsigned /*count*/) {
  return api(__func__, [&](State& /*s*/) {
    *library = add_library([image = read_nvrtc_image(code)] { return image; });
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return api(__func__, [&](State& s) {
    if (!registry().libraries.contains(library)) return cudaErrorInvalidResourceHandle;
    *kernel = add_kernel(library, name).get();
    return find_function(s, *kernel) != nullptr ? cudaSuccess : cudaErrorSymbolNotFound;
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return api(__func__, [&](State& /*s*/) {
    std::erase_if(registry().kernels, [&](const auto& entry) { return entry.second->library.get() == library; });
    return registry().libraries.erase(library) != 0 ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* key) {
  return api(__func__, [&](State& s) {
    const CUkern_st* kernel = find_kernel(key);
    const Function* function = find_function(s, kernel);
    if (function == nullptr) return cudaErrorInvalidDeviceFunction;
    const std::string& ptx = load(s, *kernel->library).text;
    *attributes = {};
    attributes->sharedSizeBytes = function->shared_bytes;
    attributes->localSizeBytes = function->stack_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(function->max_threads);
    attributes->numRegs = kernel->library->registers;
    attributes->ptxVersion = std::stoi(ptx.substr(ptx.find(".target sm_") + 11, 3));
    attributes->binaryVersion = 90;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetAttribute(const void* key, cudaFuncAttribute attribute, int value) {
  return api(__func__, [&](State& s) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) fail("unsupported kernel attribute");
    const Function* function = find_function(s, find_kernel(key));
    if (function == nullptr) return cudaErrorInvalidDeviceFunction;
    if (value < 0 || function->shared_bytes + value > max_shared) return cudaErrorInvalidValue;
    find_kernel(key)->max_dynamic_shared = value;
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* key, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                             cudaStream_t stream) {
  return api(__func__, [&](State& s) {
    const CUkern_st* kernel = find_kernel(key);
    const Function* function = find_function(s, kernel);
    if (function == nullptr) return cudaErrorInvalidDeviceFunction;
    const CUstream_st* own = s.resolve(stream);
    if (own == nullptr || own->context != s.use_context()) return cudaErrorInvalidResourceHandle;
    Launch launch{.module = &load(s, *kernel->library),
                  .kernel = function,
                  .grid = {grid.x, grid.y, grid.z},
                  .block = {block.x, block.y, block.z},
                  .dynamic_shared_bytes = shared_bytes,
                  .device = own->context->device};
    if (const cudaError_t status = check_limits(launch, *kernel); status != cudaSuccess) return status;
    if (!reserve_stacks(s, launch)) return cudaErrorMemoryAllocation;
    if (!s.settings.takes_no_time || s.journal.is_kept) launch.params = copy_arguments(*function, arguments);
    const u64 warps = volume(launch.grid) * ((volume(launch.block) + warp_size - 1) / warp_size);
    if (s.journal.is_kept) {
      s.journal.launches.push_back({function->name, warps, function->stack_bytes, launch.device, stream,
                                    std::vector(launch.params.data.begin(), launch.params.data.end())});
    }
    if (s.settings.takes_no_time) {
      s.log("launch {:.24} warps={}", function->name, warps);
      return cudaSuccess;
    }
    s.enqueue(own, [&s, warps, launch = std::move(launch), library = kernel->library]() mutable {
      const std::clock_t start = std::clock();
      const LaunchCost cost = run(launch, s.memory);
      const Function& ran = *launch.kernel;
      s.log("launch {:.24} warps={} registers={} stack={} {} simulated_in={:.3f}s", ran.name, warps, library->registers,
            ran.stack_bytes, cost.describe(library->registers, ran.shared_bytes + launch.dynamic_shared_bytes),
            static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    });
    return cudaSuccess;
  });
}

// What nvcc's host stubs call.
// NOLINTBEGIN(bugprone-reserved-identifier, modernize-avoid-variadic-functions)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  const std::scoped_lock lock(State::get().mutex);
  return reinterpret_cast<void**>(add_library([wrapper] { return read_fat_binary(wrapper); }));
}
void __cudaRegisterFunction(void** library, const char* host_function, char* /*device_function*/, const char* name,
                            ...) {
  const std::scoped_lock lock(State::get().mutex);
  registry().kernels[host_function] = add_kernel(static_cast<const void*>(library), name);
}
void __cudaRegisterFatBinaryEnd(void** /*library*/) {}
void __cudaUnregisterFatBinary(void** /*library*/) {}
void __cudaRegisterVar(void** /*library*/, ...) {}
char __cudaInitModule(void** /*library*/) { return 1; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, cudaStream_t* stream) {
  const Configuration& last = configurations.back();
  std::tie(*grid, *block, *shared_bytes, *stream) = std::tie(last.grid, last.block, last.shared_bytes, last.stream);
  configurations.pop_back();
  return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* host_function) {
  return api(__func__, [&](State& /*s*/) {
    return (*kernel = find_kernel(host_function)) != nullptr ? cudaSuccess : cudaErrorInvalidDeviceFunction;
  });
}
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, modernize-avoid-variadic-functions)
