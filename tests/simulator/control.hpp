// What a test may ask of the simulator, beside the CUDA API.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ptxsim {

/// The machine. It starts as the environment describes it (see README.md), and a test may change it at any time.
struct Settings {
  int devices = 1;
  std::uint64_t memory = std::uint64_t{80} << 30;  // on each
  int driver_version = CUDA_VERSION;
  int architecture = 90;
  int processors = 132;  // as reported
  bool has_watchdog = false;
  /// As in exclusive mode, while another process has the GPU.
  bool is_taken = false;
  /// Kernels and copies are checked and then dropped, and pinned memory holds arbitrary numbers between 0 and 1.
  bool takes_no_time = false;
  /// The next call of the API function with this name fails.
  std::string fail_next;
};
Settings& settings();

struct LaunchRecord {
  std::string kernel;
  std::uint64_t warps = 0;
  std::uint64_t stack_bytes = 0;  // of each thread
  int device = 0;
  void* stream = nullptr;
  std::vector<std::uint8_t> arguments;
};

/// What has been asked of the machine. Nothing is recorded until `is_kept` is set.
struct Journal {
  bool is_kept = false;
  std::map<std::string, int> calls;
  std::vector<LaunchRecord> launches;
  std::uint64_t bytes_uploaded = 0;
};
Journal& journal();

/// Allocations, and the stacks that the driver has reserved.
std::uint64_t memory_in_use(int device);
/// Whether anything holds the device's primary context, which on hardware takes hundreds of megabytes.
bool has_primary_context(int device);

/// A context of the caller's own, as from cuCtxCreate. It is not made current.
CUcontext create_context(int device);
CUcontext current_context();
void set_current_context(CUcontext context);

}  // namespace ptxsim
