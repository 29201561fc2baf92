#pragma once

#include <cstddef>
#include <map>

#include "host/ir/work.hpp"
#include "kernels/cuda/limbs.hpp"

namespace montegrad::cuda {

/// Where a kernel finds its uniforms and keeps its sums. The emitter and the launcher both follow it.
struct Layout {
  explicit Layout(const ir::Schedule& schedule);

  /// Small uniforms are kernel arguments, so changing one uploads nothing. The rest are tables in device memory.
  /// Constants are in neither: they are in the source.
  struct Uniform {
    bool is_argument = false;
    std::size_t offset = 0;  // bytes
  };
  std::map<ir::Id, Uniform> uniforms;
  std::vector<ir::Id> arguments;  // in the order of their offsets
  std::size_t argument_bytes = 0;
  std::size_t table_bytes = 0;

  /// Slots that are summed in registers, and in each lane's copy in shared memory, with where they start there.
  /// The others go straight to the warp's row.
  std::map<int, int> register_slots, table_slots;
  int register_sums = 0;
  int table_cells = 0;
  /// Whether a sample adds to one of those many times, so that they must move to double after every sample.
  bool flush_every_sample = false;

  int row_width = 0;
  ir::Work work;
  /// Whether a row for each warp costs too much, so that a long run has exact totals that its warps share.
  bool may_be_exact = false;
  kernels::cuda::LimbFormat limbs{};
  double additions_per_sample = 1;  // to any one total, at most
};

/// Of one element. Ints and Booleans take 4.
std::size_t element_bytes(const ir::Schedule& schedule, ir::Type type);

/// Throws if the sample stage is too large to compile or run on a GPU.
void require_within_limits(const ir::Schedule& schedule);

void require_few_operations(int operations);

}  // namespace montegrad::cuda
