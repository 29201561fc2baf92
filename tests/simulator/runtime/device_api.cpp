// Devices, streams and errors. A function that is not defined in this folder fails at link time.
#include <algorithm>
#include <string_view>
#include <utility>

#include "tests/simulator/runtime/state.hpp"

using namespace ptxsim;

cudaError_t cudaGetLastError() { return std::exchange(this_thread().last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return this_thread().last_error; }

const char* cudaGetErrorName(cudaError_t error) {
#define PTXSIM_NAMED(name) \
  case name: return #name
  switch (error) {
    PTXSIM_NAMED(cudaSuccess);
    PTXSIM_NAMED(cudaErrorInvalidValue);
    PTXSIM_NAMED(cudaErrorMemoryAllocation);
    PTXSIM_NAMED(cudaErrorInvalidConfiguration);
    PTXSIM_NAMED(cudaErrorInvalidDeviceFunction);
    PTXSIM_NAMED(cudaErrorInsufficientDriver);
    PTXSIM_NAMED(cudaErrorDevicesUnavailable);
    PTXSIM_NAMED(cudaErrorIncompatibleDriverContext);
    PTXSIM_NAMED(cudaErrorNoDevice);
    PTXSIM_NAMED(cudaErrorInvalidDevice);
    PTXSIM_NAMED(cudaErrorInvalidResourceHandle);
    PTXSIM_NAMED(cudaErrorSymbolNotFound);
    PTXSIM_NAMED(cudaErrorLaunchOutOfResources);
    default: return "cudaErrorUnknown";
  }
}
const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return api(__func__, [&](State& s) {
    *count = s.settings.devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_context() != nullptr ? current_context()->device : this_thread().selected_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return api(__func__, [&](State& s) {
    if (s.status_of(device) != cudaSuccess) return s.status_of(device);
    this_thread().selected_device = device;
    set_current_context(s.retain_primary_context(device));
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api(__func__, [&](State& s) {
    if (s.status_of(device) == cudaErrorInvalidDevice) return cudaErrorInvalidDevice;
    *properties = {};
    std::ranges::copy(std::string_view("simulated H100"), properties->name);
    properties->major = s.settings.architecture / 10;
    properties->minor = s.settings.architecture % 10;
    properties->totalGlobalMem = s.settings.memory;
    properties->warpSize = warp_size;
    properties->multiProcessorCount = s.settings.processors;
    properties->maxThreadsPerMultiProcessor = h100::threads_per_processor;
    properties->maxThreadsPerBlock = 1024;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  return api(__func__, [&](State& s) {
    if (attribute != cudaDevAttrKernelExecTimeout) fail("unsupported device attribute");
    *value = s.settings.has_watchdog ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return api(__func__, [&](State& s) {
    s.finish_device(s.use_context()->device);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api(__func__, [&](State& s) {
    *stream = s.create_stream((flags & cudaStreamNonBlocking) == 0);
    return cudaSuccess;
  });
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api(__func__, [&](State& s) {
    if (stream == nullptr || s.resolve(stream) != stream) return cudaErrorInvalidResourceHandle;
    s.destroy_stream(stream);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api(__func__, [&](State& s) {
    const CUstream_st* own = s.resolve(stream);
    if (own == nullptr) return cudaErrorInvalidResourceHandle;
    s.finish(own);
    return cudaSuccess;
  });
}
