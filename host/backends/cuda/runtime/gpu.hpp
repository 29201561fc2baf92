// All that the CUDA back end asks of a GPU. Only what is behind this header needs the toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/cuda/reduce.hpp"
#include "montegrad/error.hpp"

namespace montegrad::cuda {

/// Device memory, freed with its last copy.
using Buffer = std::shared_ptr<std::byte>;

/// A kernel, which stays loaded until its last copy goes.
using Function = std::shared_ptr<const void>;

struct Grid {
  unsigned blocks = 1, rows = 1;
  unsigned threads = 1;  // in a block
};

/// The machine has no GPU to speak of: no driver or no device.
class NoGpu : public Error {
  using Error::Error;
};
class BadGpuIndex : public Error {
  using Error::Error;
};
class OutOfGpuMemory : public Error {
  using Error::Error;
};

struct Card {
  std::string name;
  int index = 0;  // in CUDA's numbering
  int processors = 0;
  int resident_warps = 0;  // on all of them together
  std::uint64_t memory = 0;
  /// Whether the driver ends a launch that takes more than a few seconds, and all use of CUDA in the process with it.
  bool has_watchdog = false;
  /// What a user should know of how kernels are compiled for it, if anything.
  std::string note;
};

/// One program's use of one GPU. Every call throws Error if it fails. `stream` is a cudaStream_t, or null for the
/// object's own.
class Gpu {
 public:
  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  virtual const Card& card() const = 0;
  /// Compiles the source, or finds it in the cache, and returns the kernels with these names.
  virtual std::vector<Function> load(const std::string& source, const std::vector<std::string>& names) = 0;
  virtual Buffer allocate(std::size_t bytes) = 0;
  /// Pinned memory, to which downloads are quickest.
  virtual Buffer allocate_on_host(std::size_t bytes) = 0;
  /// `from` may be reused as soon as this returns.
  virtual void upload(std::byte* to, std::span<const std::byte> from, void* stream) = 0;
  /// Whether a kernel may touch it. A stray access would end all use of CUDA in the process.
  virtual bool can_reach(const void* memory) = 0;
  virtual void fill(std::span<std::byte> memory, std::byte value, void* stream) = 0;
  virtual void launch(const Function& kernel, const Grid& grid, const void** arguments, void* stream) = 0;
  virtual void reduce(const kernels::cuda::RowSums& job, void* stream) = 0;
  virtual void reduce(const kernels::cuda::ExactTotals& job, void* stream) = 0;
  virtual void wait(void* stream) = 0;
  /// Waits for the stream.
  virtual void download(std::span<double> to, const double* from, void* stream) = 0;
};

/// Throws an Error that says why, unless kernels can be compiled for that GPU and run on it. With no index it is the
/// thread's current one.
std::unique_ptr<Gpu> open_gpu(std::optional<int> index);

/// The GPU for one of several processes that take a machine's in turn. Nothing if there is none, or if the calling
/// thread has already chosen one.
std::optional<int> gpu_in_turn(int turn);

}  // namespace montegrad::cuda
