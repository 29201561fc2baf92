// What a launch did, and a rough lower bound on the time that an H100 would take. It is an estimate: see
// ptx/timing.cpp.
#pragma once

#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {

namespace h100 {
constexpr int processors = 132, schedulers = 4;
constexpr int threads_per_processor = 2048, registers_per_processor = 65536, blocks_per_processor = 32;
constexpr u64 shared_per_processor = 228 << 10;
constexpr double clocks_per_microsecond = 1755;
}  // namespace h100

struct Cost {
  u64 instructions = 0;  // of PTX, once for each warp
  u64 active_lanes = 0;
  u64 global_sectors = 0, local_sectors = 0;  // of 32 bytes
  double slots = 0;
  std::array<double, 4> pipes{};
  u64 chain = 0;  // clocks along the longest chain of dependent instructions in any warp

  /// The least clocks that one warp with this cost takes.
  double serial_clocks() const;
  void add(const Cost& other);
};

struct LaunchCost {
  Cost total;
  u64 blocks = 0, warps_per_block = 0;
  double slowest_warp = 0;  // clocks
  double block_clocks = 0;  // the sum over blocks of each one's slowest warp

  std::string describe(int registers_per_thread, u64 shared_bytes) const;
};

}  // namespace ptxsim
