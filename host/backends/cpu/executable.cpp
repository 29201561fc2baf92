// Threads take whole segments, each summed tile by tile in order, so the result does not depend on their number.
#include "host/backends/cpu/executable.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "host/backends/cpu/native/native.hpp"
#include "host/backends/cpu/threads.hpp"
#include "host/backends/cpu/tiles/memory.hpp"
#include "host/ir/limits.hpp"
#include "kernels/simd/routines.hpp"

namespace montegrad::cpu {
namespace {

namespace simd = kernels::simd;
using kernels::u64;

constexpr std::int64_t first_level_cache = 32 << 10;
constexpr std::int64_t second_level_cache = 512 << 10;
constexpr int max_tile = 1024;
constexpr double work_per_thread = 1e5;  // below this, waking a thread costs more than it saves

int allowed_threads(const backend::Resources& resources) {
  return std::min(resources.threads > 0 ? resources.threads : default_threads(), max_threads);
}

/// As wide as keeps a tile's rows in the first-level cache and its tape in the second.
int widest_tile(const Code& code, std::int64_t element_size) {
  constexpr int min_efficient = 64;
  const std::int64_t fit = std::min(first_level_cache / (std::max<std::int64_t>(code.rows, 1) * element_size),
                                    second_level_cache / (std::max<std::int64_t>(code.tape_rows, 1) * element_size));
  const bool is_huge = (code.rows + code.tape_rows) * element_size > second_level_cache;
  return static_cast<int>(std::bit_floor<std::uint64_t>(
      std::clamp<std::int64_t>(fit, is_huge ? simd::lane_multiple : min_efficient, max_tile)));
}

template <class T>
class Cpu : public backend::Executable {
 public:
  explicit Cpu(const ir::Schedule& schedule)
      : schedule_(schedule),
        code_(generate_for_samples(schedule)),
        native_(code_, sizeof(T) == 8),
        widest_(widest_tile(code_, sizeof(T))),
        uniforms_(code_) {
    ir::require_sample_memory((code_.rows + code_.tape_rows) * std::int64_t{sizeof(T)},
                              ir::limits::cpu_bytes_per_sample, "CPU");
  }

  std::string device_name() const override { return std::string("cpu (") + simd::instruction_set() + ")"; }
  backend::Grain grain(std::uint64_t /*samples*/, std::uint64_t /*batch*/) const override {
    return {1 << 16, 1 << 16, 1 << 16};
  }
  std::uint64_t samples_to_fill(const backend::Grain& grain, const backend::Resources& resources) const override {
    return allowed_threads(resources) * std::max<std::uint64_t>(grain.leaf, widest_);
  }

  void bind(ir::Id uniform, std::span<const double> values) override {
    uniforms_.bind(uniform, schedule_[uniform].type, values);
  }

  backend::Sums run(const kernels::Slice& slice, const backend::Resources& resources) override {
    totals_.resize(std::size_t{1} * segment_count(slice) * schedule_.symbols().row_width());
    const u64 samples = slice.end - slice.begin;
    int threads = static_cast<int>(
        std::clamp<double>(code_.work * static_cast<double>(samples) / work_per_thread, 1, allowed_threads(resources)));
    // A segment's sum is the same in any tile that holds all of it, so short runs may narrow theirs to share work.
    const u64 narrowest = std::clamp<u64>(slice.segment, simd::lane_multiple, widest_);
    const int lanes = static_cast<int>(std::clamp<u64>(std::bit_ceil(samples / threads), narrowest, widest_));
    // A thread takes a whole segment at a time, and a whole tile.
    const u64 per_turn = std::max<u64>(slice.segment, lanes);
    const u64 first_turn = slice.begin / per_turn;
    const u64 end_turn = (slice.end + per_turn - 1) / per_turn;
    threads = static_cast<int>(std::min<u64>(threads, end_turn - first_turn));
    while (std::ssize(workers_) < threads) workers_.push_back(std::make_unique<Worker>(code_, uniforms_, widest_));

    const auto used = static_cast<int>(std::min<u64>(std::bit_ceil(std::max<u64>(slice.end, slice.group)), lanes));
    const std::span<const simd::Instruction> instructions = native_.instructions({lanes, used});
    std::atomic<u64> next_turn = first_turn;
    std::atomic<u64> fault = kernels::no_fault;
    const auto work = [&](Worker& worker) {
      worker.set_lanes(lanes);
      worker.tile.used = used;
      // Turns are taken in order and always finished, so the least fault is found even though the rest are skipped.
      for (u64 turn = 0; fault == kernels::no_fault && (turn = next_turn++) < end_turn;) {
        lower_to(fault,
                 worker.sum(instructions, slice, std::max(turn * per_turn, slice.begin),
                            std::min((turn + 1) * per_turn, slice.end), schedule_.symbols().row_width(), totals_));
      }
    };
    on_threads(threads, [&](int thread) { work(*workers_[thread]); });
    return {totals_, fault};
  }

 private:
  class Worker : public TileMemory<T> {
   public:
    using TileMemory<T>::TileMemory;
    using TileMemory<T>::tile;

    u64 sum(std::span<const simd::Instruction> instructions, const kernels::Slice& slice, u64 begin, u64 end, int width,
            std::span<double> totals) {
      const u64 first_row = (begin - origin(slice)) / slice.segment;
      const u64 rows = (end - 1 - origin(slice)) / slice.segment + 1 - first_row;
      double* row = totals.data() + first_row * width;
      // Short rows share cache lines with those that other threads are summing, so they are summed apart.
      const bool is_staged = rows * width <= staged_.size();
      tile.slice = &slice;
      tile.totals = is_staged ? staged_.data() : row;
      std::fill_n(tile.totals, rows * width, 0);
      tile.row_width = width;
      tile.fault = kernels::no_fault;
      for (u64 first = begin - begin % tile.lanes; first < end && tile.fault == kernels::no_fault;
           first += tile.lanes) {
        tile.first = first;
        tile.begin = static_cast<int>(std::max(first, begin) - first);
        tile.end = static_cast<int>(std::min<u64>(end - first, tile.lanes));
        ++tile.serial;
        this->run(instructions);
      }
      if (is_staged) std::copy_n(tile.totals, rows * width, row);
      return tile.fault;
    }

   private:
    alignas(HWY_ALIGNMENT) std::array<double, 512> staged_{};
  };

  const ir::Schedule& schedule_;
  Code code_;
  NativeCode native_;
  int widest_;
  Uniforms<T> uniforms_;
  std::vector<double> totals_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace

std::unique_ptr<backend::Executable> compile(const ir::Schedule& schedule) {
  if (schedule.symbols().precision == Precision::float64) return std::make_unique<Cpu<double>>(schedule);
  return std::make_unique<Cpu<float>>(schedule);
}

}  // namespace montegrad::cpu
