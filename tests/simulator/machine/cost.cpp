#include "tests/simulator/machine/cost.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ptxsim {
namespace {

/// The clocks for which one use by a warp holds a scheduler's share of each pipe.
constexpr std::array<double, 4> pipe_clocks{1, 2, 8, 4};

double busy(const Cost& cost, Pipe pipe) {
  return cost.pipes[static_cast<int>(pipe)] * pipe_clocks[static_cast<int>(pipe)];
}

}  // namespace

double Cost::serial_clocks() const { return std::max(slots, static_cast<double>(chain)); }

void Cost::add(const Cost& other) {
  instructions += other.instructions;
  active_lanes += other.active_lanes;
  global_sectors += other.global_sectors;
  local_sectors += other.local_sectors;
  slots += other.slots;
  for (std::size_t k = 0; k < pipes.size(); ++k) pipes[k] += other.pipes[k];
  chain = std::max(chain, other.chain);
}

std::string LaunchCost::describe(int registers_per_thread, u64 shared_bytes) const {
  using namespace h100;
  const u64 threads = warps_per_block * warp_size;
  const u64 registers = threads * ((std::max(registers_per_thread, 1) + 7) / 8 * 8);
  const u64 resident =
      std::min<u64>({blocks_per_processor, threads_per_processor / threads, registers_per_processor / registers,
                     shared_per_processor / (shared_bytes + 1024)});
  const double in_use = static_cast<double>(std::min<u64>(blocks, processors) * schedulers);
  const double sector_clocks = static_cast<double>(total.global_sectors + total.local_sectors);  // L1 serves 4 a clock
  const std::pair<double, const char*> bounds[] = {
      {total.slots / in_use, "issue"},
      {busy(total, Pipe::fp64) / in_use, "fp64"},
      {busy(total, Pipe::special) / in_use, "special"},
      {std::max(busy(total, Pipe::memory), sector_clocks) / in_use, "memory"},
      {slowest_warp, "one-warp"},
      {block_clocks / static_cast<double>(processors * resident), "occupancy"}};
  const auto [clocks, limit] = std::ranges::max(bounds, {}, &std::pair<double, const char*>::first);
  return fmt::format(
      "blocks={} instructions={} lanes={:.1f} slots={:.0f} global_sectors={} local_sectors={} chain={} "
      "h100_us={:.2f} limit={} busy={:.2f}%",
      blocks, total.instructions, static_cast<double>(total.active_lanes) / static_cast<double>(total.instructions),
      total.slots, total.global_sectors, total.local_sectors, total.chain, clocks / clocks_per_microsecond, limit,
      100 * total.slots / (clocks * processors * schedulers));
}

}  // namespace ptxsim
