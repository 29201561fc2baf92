// How a run is laid out on a GPU. The grain fixes the rounding, and depends on the model and the run's sample count.
// A plan changes no bit, and so may suit the card and the slice at hand.
#pragma once

#include "host/backends/backend.hpp"
#include "host/backends/cuda/codegen/layout.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"

namespace montegrad::cuda {

backend::Grain grain_of(const Layout& layout, std::uint64_t samples, std::uint64_t batch);

/// The warps in a launch that fills the card, with room to even out their lengths.
std::uint64_t warps_to_fill(const Card& card);

struct Plan {
  bool is_exact = false;
  int segments_at_once = 0;
  std::uint64_t warps_per_segment = 0;
  std::uint64_t leaves_per_warp = 0;
  int rows_per_warp = 0;
  std::uint64_t warps = 0;  // in the grid, which has fewer only if their scratch would not fit
  /// The working memory, in this order.
  std::uint64_t totals_bytes = 0, spare_bytes = 0, scratch_bytes = 0;

  std::uint64_t bytes() const { return totals_bytes + spare_bytes + scratch_bytes; }
};

/// It keeps within `budget` bytes unless even one warp needs more. `scratch_per_lane` is the kernel's.
Plan plan_for(const kernels::Slice& slice, const Layout& layout, std::uint64_t scratch_per_lane, const Card& card,
              std::uint64_t budget);

}  // namespace montegrad::cuda
