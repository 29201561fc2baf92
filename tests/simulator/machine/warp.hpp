// One warp. Lanes that part at a branch run one side after the other, and meet again at its post-dominator.
// An undefined value may be copied and computed with. It is an error once it decides a branch, an address or a result.
#pragma once

#include <bit>

#include "tests/simulator/machine/launch.hpp"

namespace ptxsim {

/// What the warps of the running block share.
struct Block {
  Launch& launch;
  GlobalMemory& memory;
  u32& clock;  // it ticks at each launch and barrier
  u32 launch_time;
  Region blank_local, shared;
  u32 index = 0;
};

template <class F>
void for_lanes(Mask lanes, F f) {
  for (; lanes != 0; lanes &= lanes - 1) f(std::countr_zero(lanes));
}

class Warp {
 public:
  explicit Warp(Block& block);

  /// Becomes this warp of the block, at the kernel's first instruction.
  void start(u32 index);
  /// Runs to the end, and returns true, or to a block-wide barrier.
  bool advance();
  void pass_barrier(const Warp& other, u32 time);
  const Cost& cost() const { return cost_; }

 private:
  struct alignas(64) Lanes : std::array<u64, warp_size> {};
  struct Status {
    Mask undefined = all_lanes;
    u64 ready = 0;  // the clock at which it could first be known
  };
  struct Path {
    u32 next, join;
    Mask lanes;
  };
  struct Place {
    Space space;
    Region* region;
    u64 offset;
  };

  // warp.cpp
  [[noreturn]] void violation(int lane, const std::string& what) const;
  void require_defined(Register value, Mask lanes, const char* use) const;
  Mask true_lanes(Register predicate) const;
  Mask departed() const;
  void write(Register to, const Lanes& values, Mask lanes, Mask undefined);
  void define(Register to, Mask lanes, Mask undefined);
  void account(const Instruction& i, Mask lanes);
  void compute(const Instruction& i, Mask lanes);
  void branch(const Instruction& i, Mask taken);

  // collectives.cpp
  void check_members(Register members, Mask lanes) const;
  void shuffle(const Instruction& i, Mask lanes);
  void vote(const Instruction& i, Mask lanes);
  void warp_barrier(const Instruction& i, Mask lanes);

  // accesses.cpp
  Place locate(const Instruction& i, int lane);
  void check_races(const Instruction& i, const Place& place, int lane, Touch::Group group);
  void count_sectors(const Instruction& i, Space space, Mask lanes);
  void load(const Instruction& i, Mask lanes);
  void store(const Instruction& i, Mask lanes);
  void atomic(const Instruction& i, Mask lanes);
  void copy_argument(const Instruction& i, Mask lanes);

  Block& block_;
  const Module& module_;
  u32 index_ = 0;
  std::vector<Lanes> values_;
  std::vector<Status> status_, initial_status_;
  std::vector<Region> local_;  // one for each lane
  std::vector<Path> paths_;    // the last one runs
  Mask exited_ = 0;
  const Instruction* current_ = nullptr;
  Allocation* last_allocation_ = nullptr;
  Barriers barriers_;
  Cost cost_;
  u64 last_branch_ = 0, finish_ = 0;  // clocks
};

}  // namespace ptxsim
