#include "host/backends/cuda/runtime/context.hpp"

#include <cudaTypedefs.h>
#include <fmt/core.h>

#include <array>

#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {
namespace {

/// Found through the runtime, so that nothing links the driver.
struct Driver {
  template <class Function>
  static Function find(const char* name) {
    constexpr int abi_version = 12000;
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, abi_version, cudaEnableDefault, nullptr),
          "opening the driver");
    if (function == nullptr)
      throw Error(fmt::format("The NVIDIA driver has no {}. Update it, or use Device::cpu.", name));
    return reinterpret_cast<Function>(function);
  }
#define MONTEGRAD_FROM_DRIVER(name, version) \
  PFN_cu##name##_v##version name = find<PFN_cu##name##_v##version>("cu" #name)
  MONTEGRAD_FROM_DRIVER(CtxGetCurrent, 4000);
  MONTEGRAD_FROM_DRIVER(CtxGetDevice, 2000);
  MONTEGRAD_FROM_DRIVER(CtxPushCurrent, 4000);
  MONTEGRAD_FROM_DRIVER(CtxPopCurrent, 4000);
  MONTEGRAD_FROM_DRIVER(DeviceGet, 2000);
  MONTEGRAD_FROM_DRIVER(DevicePrimaryCtxRetain, 7000);
  MONTEGRAD_FROM_DRIVER(DevicePrimaryCtxRelease, 11000);
  MONTEGRAD_FROM_DRIVER(PointerGetAttributes, 7000);
};

const Driver& driver() {
  static const Driver found;
  return found;
}

/// The driver numbers its errors as the runtime does.
void check_driver(CUresult status, std::string_view doing) { check(static_cast<cudaError_t>(status), doing); }

}  // namespace

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // or the caller's own next check would see it
  const std::string cause =
      fmt::format("CUDA failed while {}: {} ({}).", doing, cudaGetErrorString(status), cudaGetErrorName(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfGpuMemory(cause + " Free some GPU memory, or use Device::cpu.");
  throw Error(cause + " Check the GPU with nvidia-smi, or use Device::cpu.");
}

std::optional<int> current_device() {
  CUdevice device = 0;
  return driver().CtxGetDevice(&device) == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
}

Context context_on(int device) {
  CUcontext context = nullptr;
  if (current_device() == device) {
    check_driver(driver().CtxGetCurrent(&context), "finding the current context");
    return {context, [](CUcontext /*callers*/) {}};
  }
  CUdevice handle = 0;
  check_driver(driver().DeviceGet(&handle, device), "finding the GPU");
  check_driver(driver().DevicePrimaryCtxRetain(&context, handle), "opening the GPU");
  return {context, [handle](CUcontext /*primary*/) { static_cast<void>(driver().DevicePrimaryCtxRelease(handle)); }};
}

/// The runtime's own query refuses the memory of a context that the caller created.
bool is_reachable_from(int device, const void* memory) {
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  int type = 0, is_managed = 0, owner = 0;
  std::array<void*, attributes.size()> values{&type, &is_managed, &owner};
  check_driver(driver().PointerGetAttributes(attributes.size(), attributes.data(), values.data(),
                                             reinterpret_cast<CUdeviceptr>(memory)),
               "looking at a buffer");
  return is_managed != 0 || type == CU_MEMORYTYPE_HOST || (type == CU_MEMORYTYPE_DEVICE && owner == device);
}

ContextScope::ContextScope(const Context& context) {
  check_driver(driver().CtxPushCurrent(context.get()), "choosing the GPU");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver
ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  static_cast<void>(driver().CtxPopCurrent(&popped));
}

void release_in(const Context& context, cudaError_t (*release)(void*), void* handle) noexcept try {
  const ContextScope scope(context);
  static_cast<void>(release(handle));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context has gone, and taken the handle with it
}

}  // namespace montegrad::cuda
