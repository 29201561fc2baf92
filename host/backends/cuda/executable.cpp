// A run is one launch, one reduction and one copy back, unless memory or a watchdog asks for more. Buffers only ever
// grow, and only changed tables are sent.
#include "host/backends/cuda/executable.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "host/backends/cuda/codegen/emitter.hpp"
#include "host/backends/cuda/plan.hpp"
#include "host/backends/cuda/watchdog.hpp"
#include "kernels/cuda/launch.hpp"

namespace montegrad::cuda {
namespace {

using kernels::u32;
using kernels::u64;
using kernels::cuda::Launch;
using kernels::cuda::warp_size;
using kernels::cuda::warps_per_block;

template <class T>
void pack(std::span<const double> values, std::byte* to) {
  for (const double value : values) {
    const auto converted = static_cast<T>(value);
    std::memcpy(std::exchange(to, to + sizeof converted), &converted, sizeof converted);
  }
}

class Cuda : public backend::Executable {
 public:
  Cuda(const ir::Schedule& schedule, std::unique_ptr<Gpu> gpu)
      : schedule_(schedule),
        layout_(schedule),
        gpu_(std::move(gpu)),
        arguments_(layout_.argument_bytes),
        budget_(gpu_->card().memory / 4) {
    require_within_limits(schedule);
    if (gpu_->card().has_watchdog)
      pace_.emplace(gpu_->card(), layout_.work, element_bytes(schedule, ir::Type::real) == 8);
    const Kernel kernel = emit(schedule, layout_, false);
    scratch_per_lane_ = kernel.scratch_bytes;
    kernel_ = gpu_->load(kernel.source, {kernel_name})[0];
    if (layout_.table_bytes > 0) device_tables_ = gpu_->allocate(layout_.table_bytes);
    // The driver loads code at the first launch. If that fails, let it be now, while Device::automatic can still choose
    // the CPU. This one segment has no sample to run.
    sum_segments({.begin = warp_size - 1, .end = warp_size - 1, .segment = warp_size, .leaf = warp_size}, nullptr);
  }

  std::string device_name() const override { return "gpu (" + gpu_->card().name + ")"; }
  backend::Grain grain(std::uint64_t samples, std::uint64_t batch) const override {
    return grain_of(layout_, samples, batch);
  }
  std::uint64_t samples_to_fill(const backend::Grain& grain, const backend::Resources& /*resources*/) const override {
    return warps_to_fill(gpu_->card()) * grain.leaf;
  }

  void bind(ir::Id id, std::span<const double> values) override {
    const auto found = layout_.uniforms.find(id);
    if (found == layout_.uniforms.end()) return;
    const auto [is_argument, offset] = found->second;
    tables_.resize(layout_.table_bytes);  // a program that only ever runs as arrays never pays for this copy
    std::byte* to = (is_argument ? arguments_ : tables_).data() + offset;
    const ir::Type type = schedule_[id].type;
    const std::size_t element = element_bytes(schedule_, type);
    (type != ir::Type::real ? pack<int> : element == 4 ? pack<float> : pack<double>)(values, to);
    if (!is_argument) stale_[offset] = offset + element * values.size();
  }

  backend::Sums run(const kernels::Slice& slice, const backend::Resources& resources) override {
    upload_stale_tables(resources.cuda_stream);
    const std::span<const double> results = sum_segments(slice, resources.cuda_stream);
    return {results.subspan(header), kernels::no_fault - static_cast<u64>(results[0])};
  }

  bool can_reach(const void* buffer) override { return gpu_->can_reach(buffer); }
  void fill_with_nan(std::span<std::byte> buffer, const backend::Resources& resources) override {
    gpu_->fill(buffer, std::byte{0xff}, resources.cuda_stream);
  }

 private:
  /// Launch::fault has a cache line to itself, so that the rows are aligned.
  static constexpr int header = 8;

  struct Growing {
    Buffer memory;
    u64 bytes = 0;
  };

  /// Says whether it had to be replaced.
  bool reserve(Growing& buffer, u64 bytes) {
    if (bytes <= buffer.bytes) return false;
    buffer = {};
    buffer = {gpu_->allocate(bytes), bytes};
    return true;
  }

  /// Other programs may hold the memory that the budget counts on. A smaller plan gives the same bits.
  Plan reserve_plan(const kernels::Slice& slice) {
    for (u64 budget = budget_;;) {
      const Plan plan = plan_for(slice, layout_, scratch_per_lane_, gpu_->card(), budget);
      try {
        reserve(work_, plan.bytes());
        budget_ = budget;
        return plan;
      } catch (const OutOfGpuMemory&) {
        if (plan.bytes() > budget) throw;
        budget = plan.bytes() / 2;
      }
    }
  }

  /// The header, then a row for each segment.
  std::span<const double> sum_segments(const kernels::Slice& slice, void* stream) {
    const int segments = segment_count(slice);
    const int width = layout_.row_width;
    const u64 count = header + u64{1} * segments * width;
    const bool was_clear = std::exchange(fault_is_clear_, false);
    if (reserve(results_, count * sizeof(double)) || !was_clear)
      gpu_->fill({results_.memory.get(), header * sizeof(double)}, std::byte{0}, stream);
    auto* results = reinterpret_cast<double*>(results_.memory.get());

    const Plan plan = reserve_plan(slice);
    std::byte* memory = work_.memory.get();
    Launch launch{.slice = slice,
                  .leaves_per_warp = static_cast<u32>(plan.leaves_per_warp),
                  .rows_per_warp = plan.rows_per_warp,
                  .rows = reinterpret_cast<double*>(memory),
                  .limbs = plan.is_exact ? reinterpret_cast<u64*>(memory) : nullptr,
                  .fault = reinterpret_cast<u64*>(results),
                  .tables = reinterpret_cast<const char*>(device_tables_.get()),
                  .scratch = reinterpret_cast<char*>(memory + plan.totals_bytes + plan.spare_bytes)};
    for (int first = 0; first < segments; first += plan.segments_at_once) {
      const int taken = std::min(plan.segments_at_once, segments - first);
      double* rows = results + header + u64{1} * first * width;
      launch.first_sample = origin(slice) + first * slice.segment;
      if (plan.is_exact) gpu_->fill({memory, plan.totals_bytes}, std::byte{0}, stream);
      launch_warps(launch, taken * plan.warps_per_segment, plan.warps, stream);
      if (plan.is_exact) {
        gpu_->reduce({reinterpret_cast<const long long*>(memory), layout_.limbs, taken, width, rows}, stream);
      } else {
        gpu_->reduce({launch.rows, std::ptrdiff_t{plan.rows_per_warp} * width, static_cast<int>(plan.warps_per_segment),
                      taken, width, rows, reinterpret_cast<double*>(memory + plan.totals_bytes)},
                     stream);
      }
    }
    if (count * sizeof(double) > on_host_.bytes)
      on_host_ = {gpu_->allocate_on_host(count * sizeof(double)), count * sizeof(double)};
    const std::span downloaded(reinterpret_cast<double*>(on_host_.memory.get()), count);
    gpu_->download(downloaded, results, stream);
    fault_is_clear_ = downloaded[0] < 1;
    return downloaded;
  }

  /// Under a watchdog each launch takes some leaves of every warp or, if that is too much, one leaf of some.
  void launch_warps(Launch launch, u64 warps, u64 grid_warps, void* stream) {
    for (launch.first_warp = 0; launch.first_warp < warps; launch.first_warp = launch.end_warp) {
      const auto allowed_leaves = [&] {
        return pace_ ? std::max<u64>(pace_->samples_per_launch() / launch.slice.leaf, 1) : ~u64{0};
      };
      const u64 at_once = std::min(warps - launch.first_warp, allowed_leaves());
      launch.end_warp = static_cast<u32>(launch.first_warp + at_once);
      for (launch.first_leaf = 0; launch.first_leaf < launch.leaves_per_warp; launch.first_leaf = launch.end_leaf) {
        const u64 leaves = std::clamp<u64>(allowed_leaves() / at_once, 1, launch.leaves_per_warp - launch.first_leaf);
        launch.end_leaf = static_cast<u32>(launch.first_leaf + leaves);
        const auto started = std::chrono::steady_clock::now();
        const auto blocks =
            static_cast<unsigned>((std::min(at_once, grid_warps) + warps_per_block - 1) / warps_per_block);
        const void* arguments[] = {&launch, arguments_.data()};
        gpu_->launch(kernel_, {blocks, 1, warps_per_block * warp_size}, arguments, stream);
        if (!pace_) continue;
        gpu_->wait(stream);
        pace_->observe(at_once * leaves * launch.slice.leaf,
                       std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
      }
    }
  }

  /// Neighbouring tables go in one copy.
  void upload_stale_tables(void* stream) {
    constexpr std::size_t padding = 16;
    for (auto next = stale_.begin(); next != stale_.end();) {
      const std::size_t begin = next->first;
      std::size_t end = next->second;
      for (++next; next != stale_.end() && next->first < end + padding; ++next) end = next->second;
      gpu_->upload(device_tables_.get() + begin, std::span(tables_).subspan(begin, end - begin), stream);
    }
    stale_.clear();
  }

  const ir::Schedule& schedule_;
  Layout layout_;
  std::unique_ptr<Gpu> gpu_;
  std::vector<std::byte> arguments_, tables_;
  std::map<std::size_t, std::size_t> stale_;  // ranges of tables_
  u64 budget_;                                // for work_
  u64 scratch_per_lane_ = 0;
  std::optional<Pace> pace_;
  Buffer device_tables_;
  Function kernel_;
  Growing work_, results_, on_host_;
  bool fault_is_clear_ = false;
};

}  // namespace

std::unique_ptr<backend::Executable> compile(const ir::Schedule& schedule, std::unique_ptr<Gpu> gpu) {
  return std::make_unique<Cuda>(schedule, std::move(gpu));
}

}  // namespace montegrad::cuda
