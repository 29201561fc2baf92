// Errors and contexts, for code that calls the CUDA runtime.
//
// The runtime works in whatever context is current. So a program keeps the one that it was compiled in, and pushes it
// around each call. It never calls cudaSetDevice, whose choice would outlast the call.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <optional>
#include <string_view>

namespace montegrad::cuda {

void check(cudaError_t status, std::string_view doing);

/// Released with its last copy, unless it is the caller's own.
using Context = std::shared_ptr<CUctx_st>;

/// That of the calling thread's context, if it has one.
std::optional<int> current_device();
/// The calling thread's context if that is on this device, and otherwise the device's primary one.
Context context_on(int device);

/// Whether the memory is this device's, or of a kind that every device can use.
bool is_reachable_from(int device, const void* memory);

class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();
};

/// Calls `release(handle)` in the context. That can fail only once the process is shutting CUDA down, when there is
/// nothing left to do.
void release_in(const Context& context, cudaError_t (*release)(void*), void* handle) noexcept;

template <auto release, class T>
std::shared_ptr<T> owned(T* handle, const Context& context) {
  return {handle,
          [context](T* done) { release_in(context, [](void* x) { return release(static_cast<T*>(x)); }, done); }};
}

}  // namespace montegrad::cuda
