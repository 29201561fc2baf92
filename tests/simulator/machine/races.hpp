// Finds accesses by two threads that no barrier orders. Lanes run in step here, which would otherwise hide them.
#pragma once

#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {

/// Who touched a word, and when. Readers that nothing orders are merged, into the group that holds them all.
struct Touch {
  enum Group : u8 { one_thread, warp, whole_block, grid };
  u32 time = 0;
  u32 block = 0;
  u16 thread = 0;
  Group group = one_thread;
  bool is_atomic = false;

  Group group_with(const Touch& other) const {
    const Group least = block != other.block                             ? grid
                        : thread / warp_size != other.thread / warp_size ? whole_block
                                                                         : warp;
    return std::max(group, least);
  }
};

struct History {
  Touch write, read;
};

/// The times of the last barriers that one warp took part in. Only barriers order memory: shuffles and votes do not.
struct Barriers {
  u32 launch = 0, block = 0, warp = 0;
  std::array<std::array<u32, warp_size>, warp_size> pairs{};  // for barriers of part of the warp

  bool order(const Touch& before, const Touch& now) const {
    if (before.time < launch) return true;
    const Touch::Group group = before.group_with(now);
    if (group == Touch::grid) return false;
    if (before.time < block) return true;
    if (group == Touch::whole_block) return false;
    if (before.time < warp) return true;
    if (before.group != Touch::one_thread || now.group != Touch::one_thread) return false;
    return before.thread == now.thread || before.time < pairs[before.thread % warp_size][now.thread % warp_size];
  }
};

}  // namespace ptxsim
