#include "host/backends/arrays/executable.hpp"

#include <fmt/core.h>

#include <bit>

#include "host/ir/limits.hpp"

namespace montegrad::backend {
namespace {

using arrays::Size;
using kernels::u64;

constexpr u64 longest_leaf = 1 << 16;
constexpr u64 longest_slice = 1 << 20;

u64 power_of_two_from(double least) {
  return std::bit_ceil(static_cast<u64>(std::clamp<double>(least, 1, longest_leaf)));
}

void require_within_limits(const arrays::Demand& demand) {
  if (demand.fits_as_arrays) return;
  const bool is_mostly_tape = 2 * demand.tape > demand.elements + demand.elements_in_maps;
  throw Error(fmt::format(
      "The model needs {:.0f} MiB of {} for each sample; the limit is {} MiB. {}{}", demand.bytes / (1 << 20),
      is_mostly_tape ? "tape" : "arrays", (ir::limits::array_bytes >> 20) / demand.fewest_samples(kernels::max_group),
      is_mostly_tape ? "Give fold fewer steps or a smaller state, or use sum, which needs no tape."
                     : "Work on its longest vectors an element at a time, inside a sum.",
      demand.uses_groups ? " A leave-one-out baseline holds 32 samples at once, and the others one." : ""));
}

}  // namespace

ArrayLengths::ArrayLengths(const arrays::Demand& demand, int row_width, const ArrayHabits& habits) {
  // A tile is long enough for matrix products, and to pay for its instructions; a leaf, to pay for its row.
  constexpr double for_products = 64, per_row = 50, per_start = 10;
  const double sample_seconds = (demand.work + 1) * habits.work_seconds;
  const double for_row = per_row * row_width * habits.total_seconds / sample_seconds;
  const double for_instructions = per_start * demand.instructions * habits.instruction_seconds / sample_seconds;
  const u64 fit = power_of_two_from(habits.tile_elements / (demand.elements + 1) / 2);
  const u64 wanted = power_of_two_from(std::max({for_products, for_instructions, std::min(for_row, 4 * for_products)}));
  tile = std::min<u64>({wanted, fit, demand.has_recurrence ? habits.recurrent_tile : habits.longest_tile});
  const bool is_narrow = row_width < 1 << 16;  // so that tiles with a recurrence can go side by side
  leaf = std::max<u64>({tile, kernels::max_group, is_narrow && demand.has_recurrence ? 1 : power_of_two_from(for_row)});
}

ArrayExecutable::ArrayExecutable(const ir::Schedule& schedule, std::unique_ptr<arrays::Machine> machine,
                                 const ArrayHabits& habits)
    : stages_(schedule, std::move(machine), habits.blocking, arrays::Reader::arrays),
      name_(stages_.machine().name()),
      demand_(demand_of(schedule, stages_.lowering().sums, ir::Stage::sample)),
      lengths_(demand_, schedule.symbols().row_width(), habits),
      has_long_instructions_(static_cast<double>(lengths_.tile) * demand_.work > 1e6 * demand_.instructions) {
  require_within_limits(demand_);
}

Grain ArrayExecutable::grain(std::uint64_t /*samples*/, std::uint64_t batch) const {
  const u64 leaf = std::min<u64>(lengths_.leaf, batch);
  return {leaf, leaf, leaf, std::min<u64>(longest_slice / leaf, max_segments)};
}

void ArrayExecutable::start(const kernels::Slice& slice, int threads, double* rows, Size row_step, double* costs) {
  const u64 unit = demand_.fewest_samples(slice.group);
  const u64 tile = std::clamp<u64>(lengths_.tile, unit, slice.segment);
  const auto size = [](u64 count) { return static_cast<Size>(count); };
  // Whole segments are alike, and go together. One that the slice cuts goes alone.
  for (u64 begin = slice.begin, copies = 1, end = 0; begin < slice.end; begin = end + (copies - 1) * slice.segment) {
    end = std::min(begin - begin % slice.segment + slice.segment, slice.end);
    copies = end - begin == slice.segment ? (slice.end - begin) / slice.segment : 1;
    arrays::Call call{.slice = slice,
                      .totals = rows + size((begin - origin(slice)) / slice.segment) * row_step,
                      .copies = static_cast<int>(copies),
                      .sample_step = size(slice.segment),
                      .totals_step = row_step,
                      .results_step = size(slice.segment),
                      .threads = threads,
                      .has_long_instructions = has_long_instructions_};
    for (u64 first = begin, last = 0; first < end; first = last) {
      last = std::min(first - first % tile + tile, end);
      call.first_sample = first - first % unit;
      call.results = costs + (call.first_sample - origin(slice));
      const u64 samples = (last - call.first_sample + unit - 1) / unit * unit;
      stages_.sample_stage({size(samples), size(first % unit), size(last - call.first_sample),
                            demand_.uses_groups ? slice.group : 1, first != begin},
                           call);
    }
  }
}

Sums ArrayExecutable::run(const kernels::Slice& slice, const Resources& resources) {
  arrays::Machine& machine = stages_.machine();
  const int width = stages_.lowering().schedule.symbols().row_width();
  const Size row_step = width + slice.cost_columns, totals = segment_count(slice) * row_step;
  const auto samples = static_cast<Size>(slice.end - origin(slice));
  double* rows = machine.reserve(memory_, totals + samples + kernels::max_group);
  start(slice, resources.threads, rows, row_step, rows + totals);
  const u64 fault = machine.take_fault();
  const std::span<double> all = machine.download(memory_, totals + (slice.cost_columns > 0 ? samples : 0));
  if (slice.cost_columns > 0) add_batch_costs(slice, all.subspan(totals), &all[width], row_step);
  return {all.first(totals), fault};
}

void add_batch_costs(const kernels::Slice& slice, std::span<const double> costs, double* first_column, Size row_step) {
  for (int row = 0; row < segment_count(slice); ++row)
    std::fill_n(first_column + row * row_step, slice.cost_columns, 0);
  const int segment_bits = std::countr_zero(slice.segment);
  for (u64 k = slice.begin - origin(slice); k < slice.end - origin(slice); ++k)
    first_column[(k >> segment_bits) * row_step + ((origin(slice) + k) >> slice.batch_bits)] += costs[k];
}

}  // namespace montegrad::backend
