// The driver's functions, which callers reach through the runtime.
#include <string_view>

#include "tests/simulator/runtime/state.hpp"

using namespace ptxsim;

namespace {

/// The driver numbers its errors as the runtime does.
template <class Body>
CUresult driver(const char* name, Body body) {
  return static_cast<CUresult>(call(name, body));
}

CUresult get_context(CUcontext* context) {
  *context = current_context();
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  set_current_context(context);
  return CUDA_SUCCESS;
}

CUresult push_context(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  this_thread().contexts.push_back(context);
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* context) {
  std::vector<CUcontext>& stack = this_thread().contexts;
  if (stack.back() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (context != nullptr) *context = stack.back();
  stack.pop_back();
  if (stack.empty()) stack.push_back(nullptr);
  return CUDA_SUCCESS;
}

CUresult get_context_device(CUdevice* device) {
  if (current_context() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *device = current_context()->device;
  return CUDA_SUCCESS;
}

CUresult get_device(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < settings().devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult retain_primary(CUcontext* context, CUdevice device) {
  return driver("cuDevicePrimaryCtxRetain", [&](State& s) {
    if (s.status_of(device) == cudaSuccess) *context = s.retain_primary_context(device);
    return s.status_of(device);
  });
}

CUresult release_primary(CUdevice device) {
  return driver("cuDevicePrimaryCtxRelease", [&](State& s) {
    if (s.primary_context(device)->references-- == 0) fail("a primary context was released too often");
    return cudaSuccess;
  });
}

/// Unlike the runtime's, it answers for the memory of any context, and gives zeros for memory that it does not know.
CUresult get_pointer_attributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr pointer) {
  return driver("cuPointerGetAttributes", [&](State& s) {
    const Allocation* found = s.memory.find(pointer);
    for (unsigned k = 0; k < count; ++k) {
      int& value = *static_cast<int*>(values[k]);
      if (attributes[k] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
        value = found == nullptr                        ? 0
                : found->residence == Residence::pinned ? CU_MEMORYTYPE_HOST
                                                        : CU_MEMORYTYPE_DEVICE;
      } else if (attributes[k] == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
        value = found != nullptr && found->residence == Residence::managed ? 1 : 0;
      } else if (attributes[k] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
        value = found != nullptr ? found->device : CU_DEVICE_INVALID;
      } else {
        fail("unsupported pointer attribute");
      }
    }
    return cudaSuccess;
  });
}

}  // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* found) {
  const std::map<std::string_view, void*> functions{
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_context)},
      {"cuCtxPushCurrent", reinterpret_cast<void*>(push_context)},
      {"cuCtxPopCurrent", reinterpret_cast<void*>(pop_context)},
      {"cuCtxGetDevice", reinterpret_cast<void*>(get_context_device)},
      {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_primary)},
      {"cuDevicePrimaryCtxRelease", reinterpret_cast<void*>(release_primary)},
      {"cuPointerGetAttributes", reinterpret_cast<void*>(get_pointer_attributes)}};
  if (!functions.contains(name)) fail(std::string("unsupported driver function ") + name);
  *function = functions.at(name);
  if (found != nullptr) *found = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}
