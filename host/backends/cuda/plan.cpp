#include "host/backends/cuda/plan.hpp"

#include <bit>
#include <cmath>

#include "kernels/cuda/launch.hpp"

namespace montegrad::cuda {
namespace {

using kernels::cuda::warp_size;
using kernels::cuda::warps_per_block;
using Count = std::uint64_t;

/// About twice the warps that an H100 holds. It is part of the rounding, and so the same on every card.
constexpr Count leaves_to_fill = 16384;

Count power_of_two_above(double x) { return std::bit_ceil(static_cast<Count>(std::clamp(x, 1.0, 0x1p32))); }

/// A short run has few enough leaves to give each a row, in less memory than exact totals would take.
bool is_exact(const Layout& layout, Count leaf, Count batch) {
  return layout.may_be_exact && batch / leaf > static_cast<Count>(layout.limbs.words) &&
         static_cast<double>(leaf) / warp_size * layout.additions_per_sample <= kernels::cuda::max_exact_terms;
}

}  // namespace

backend::Grain grain_of(const Layout& layout, Count samples, Count batch) {
  // A leaf is as short as keeps the instructions that end it to a few percent, so that a share of the run has many.
  const auto to_outlast = [&](double work) { return warp_size * power_of_two_above(work / layout.work.least); };
  constexpr Count between_flushes = 512;  // so a longer leaf would save none
  const Count efficient = std::max(std::min(to_outlast(1000 + 100.0 * layout.register_sums), between_flushes),
                                   to_outlast(layout.may_be_exact ? 0 : 8.0 * layout.row_width));
  const Count leaf = std::min(batch, std::clamp<Count>(std::bit_floor(samples / leaves_to_fill), warp_size, efficient));
  if (!is_exact(layout, leaf, batch)) return {leaf, leaf, kernels::max_slice_samples};

  // Exact totals are rounded once a segment, so its length is fixed. It fills the GPU, and outlasts the host's work on
  // its row, which for each column takes as long as this many instructions.
  constexpr double host_work = 32768;
  const Count wanted =
      std::max(leaf * leaves_to_fill, power_of_two_above(host_work * layout.row_width / layout.work.least));
  const double safe = kernels::cuda::max_exact_terms * warp_size / layout.additions_per_sample;
  const Count segment = std::min<Count>({wanted, std::bit_floor(static_cast<Count>(safe)), kernels::max_slice_samples});
  return {leaf, segment, segment};
}

Count warps_to_fill(const Card& card) { return std::bit_ceil(Count{3} * card.resident_warps / 2); }

Plan plan_for(const kernels::Slice& slice, const Layout& layout, Count scratch_per_lane, const Card& card,
              Count budget) {
  const bool exact = is_exact(layout, slice.leaf, Count{1} << slice.batch_bits);
  const Count row_bytes = layout.row_width * sizeof(double);
  const auto lay_out = [&](int segments, Count wanted_warps) {
    const Count per_warp =
        std::clamp<Count>(std::bit_floor(segments * slice.segment / wanted_warps), slice.leaf, slice.segment);
    Plan plan{.is_exact = exact,
              .segments_at_once = segments,
              .warps_per_segment = slice.segment / per_warp,
              .leaves_per_warp = per_warp / slice.leaf,
              .rows_per_warp = static_cast<int>(std::bit_width(per_warp / slice.leaf)),
              .warps = segments * (slice.segment / per_warp)};
    plan.totals_bytes =
        (exact ? Count{1} * segments * layout.limbs.words : plan.warps * plan.rows_per_warp) * row_bytes;
    plan.spare_bytes = exact ? 0 : kernels::cuda::spare_rows(static_cast<std::ptrdiff_t>(plan.warps)) * row_bytes;
    return plan;
  };

  // Taking fewer segments at once saves memory, and costs nothing for as long as they still fill the card.
  constexpr Count modest = Count{1} << 30;
  const Count for_totals = scratch_per_lane == 0 ? budget : budget / 4;
  Count warps = warps_to_fill(card);
  Plan plan = lay_out(segment_count(slice), warps);
  while (plan.segments_at_once > 1 && plan.bytes() > std::min(modest, for_totals)) {
    const Plan half = lay_out((plan.segments_at_once + 1) / 2, warps);
    if (half.warps < warps && plan.bytes() <= for_totals) break;
    plan = half;
  }
  while (!exact && plan.bytes() > for_totals && warps > 1) plan = lay_out(1, warps /= 2);

  if (const Count scratch = scratch_per_lane * warp_size; scratch > 0) {
    const Count affordable = std::max<Count>((budget - for_totals) / scratch / warps_per_block, 1) * warps_per_block;
    plan.warps = std::min({plan.warps, affordable, static_cast<Count>(card.resident_warps)});
    plan.scratch_bytes = plan.warps * scratch;
  }
  return plan;
}

}  // namespace montegrad::cuda
