// What the engine needs of a back end. A back end runs the sample stage of a Schedule, and knows nothing of
// distributions or derivatives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "host/ir/schedule.hpp"
#include "kernels/slice.hpp"

namespace montegrad::backend {

/// The most segments in one slice.
constexpr int max_segments = 256;

/// How to run, which never changes the result.
struct Resources {
  int threads = 0;
  void* cuda_stream = nullptr;
};

/// The lengths, all powers of two, in which a back end sums one run. They fix the rounding, so they may depend on the
/// model and the run's whole sample count, and on nothing else.
struct Grain {
  /// The samples that are summed in one piece.
  std::uint64_t leaf = 0;
  /// A slice's segments may have any length from the one to the other. Over that range the back end joins sums in
  /// neighbouring pairs, as the engine does, so the choice changes no bit.
  std::uint64_t shortest_segment = 0;
  std::uint64_t longest_segment = 0;
  std::uint64_t most_segments = max_segments;  // in a slice; it changes no bit

  Grain at_most(std::uint64_t limit) const {
    return {std::min(leaf, limit), std::min(shortest_segment, limit), std::min(longest_segment, limit), most_segments};
  }
};

struct Sums {
  /// A row for each segment, valid until the next run. After a fault they mean nothing.
  std::span<const double> totals;
  kernels::u64 fault = kernels::no_fault;  // the least key
};

class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  virtual std::string device_name() const = 0;
  /// The engine shortens it to the length of a batch.
  virtual Grain grain(std::uint64_t samples, std::uint64_t batch) const = 0;
  /// The fewest samples in a slice that leave none of the device idle.
  virtual std::uint64_t samples_to_fill(const Grain& grain, const Resources& /*resources*/) const { return grain.leaf; }
  /// Sets one of the sample stage's uniforms, until it is set again.
  virtual void bind(ir::Id uniform, std::span<const double> values) = 0;
  virtual Sums run(const kernels::Slice& slice, const Resources& resources) = 0;

  /// For the caller's buffers, which are in the device's own memory.
  virtual bool can_reach(const void* /*buffer*/) { return true; }
  /// All ones is a NaN in both precisions. It is done by the time the next `run` returns.
  virtual void fill_with_nan(std::span<std::byte> buffer, const Resources& /*resources*/) {
    std::ranges::fill(buffer, std::byte{0xff});
  }
};

}  // namespace montegrad::backend
