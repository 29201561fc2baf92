// The state of the stand-in runtime. Work on a stream is put off for as long as CUDA's rules allow.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <cstdio>
#include <list>
#include <mutex>

#include "tests/simulator/control.hpp"
#include "tests/simulator/machine/launch.hpp"

struct CUstream_st {
  CUcontext context = nullptr;
  bool is_blocking = true;  // whether it and the default stream wait for each other
};

struct CUctx_st {
  int device = 0;
  bool is_primary = false;
  int references = 0;
  CUstream_st default_stream{this};
};

namespace ptxsim {

/// What CUDA keeps for each host thread.
struct ThreadState {
  std::vector<CUcontext> contexts{nullptr};  // a stack
  int selected_device = 0;                   // the runtime's own choice, which outlives any context
  cudaError_t last_error = cudaSuccess;
};
ThreadState& this_thread();

class State {
 public:
  /// It is never destroyed, since static objects may free their memory late.
  static State& get();

  /// Why no GPU can be used at all, or success.
  cudaError_t status() const;
  /// The same for one device.
  cudaError_t status_of(int device) const;
  CUcontext primary_context(int device);
  CUcontext retain_primary_context(int device);
  CUcontext create_context(int device) { return &own_contexts_.emplace_front(device); }
  /// The calling thread's context. Without one it starts that of the selected device, as nearly every call does.
  CUcontext use_context();

  /// Null if the stream is not a live one. The default stream is that of the current context.
  CUstream_st* resolve(cudaStream_t stream);
  cudaStream_t create_stream(bool is_blocking);
  void destroy_stream(cudaStream_t stream);
  void enqueue(const CUstream_st* stream, std::function<void()> work);
  /// Does the work of this stream, and only so much of the others' as that must wait for.
  void finish(const CUstream_st* stream);
  void finish_device(int device);

  u64 used_on(int device) { return memory.used_on(device) + reserved_stacks[device]; }

  /// Writes a line to the file that PTXSIM_LOG names.
  template <class... Args>
  void log(fmt::format_string<Args...> pattern, Args&&... args) const {
    if (log_ == nullptr) return;
    fmt::print(log_, "ptxsim {}\n", fmt::format(pattern, std::forward<Args>(args)...));
    static_cast<void>(std::fflush(log_));
  }

  std::recursive_mutex mutex;
  Settings settings;
  Journal journal;
  GlobalMemory memory;
  std::map<int, u64> reserved_stacks;  // bytes, by device; the driver never gives them back

 private:
  State();

  struct Work {
    const CUstream_st* stream;
    std::function<void()> run;
  };

  std::map<int, CUctx_st> primary_contexts_;
  std::list<CUctx_st> own_contexts_;
  std::list<CUstream_st> streams_, destroyed_streams_;
  std::list<Work> pending_;
  std::FILE* log_ = nullptr;
};

/// The body of one call of the API, under the lock.
template <class Body>
cudaError_t call(const char* name, Body body) {
  State& state = State::get();
  const std::scoped_lock lock(state.mutex);
  if (state.journal.is_kept) ++state.journal.calls[name];
  const bool is_injected = !state.settings.fail_next.empty() && state.settings.fail_next == name;
  if (is_injected) state.settings.fail_next.clear();
  const cudaError_t status = is_injected                     ? cudaErrorUnknown
                             : state.status() != cudaSuccess ? state.status()
                                                             : body(state);
  if (status != cudaSuccess) state.log("{} returned {}", name, cudaGetErrorName(status));
  return status;
}

/// A call of the runtime, which unlike the driver keeps its error for cudaGetLastError.
template <class Body>
cudaError_t api(const char* name, Body body) {
  const cudaError_t status = call(name, body);
  return status == cudaSuccess ? status : this_thread().last_error = status;
}

}  // namespace ptxsim
