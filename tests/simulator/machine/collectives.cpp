// Instructions that lanes carry out together. The last input of each is the mask of its members.
#include <fmt/core.h>

#include "tests/simulator/machine/warp.hpp"

namespace ptxsim {

/// Stricter than hardware, which also lets members meet from two sides of a branch.
void Warp::check_members(Register members, Mask lanes) const {
  require_defined(members, lanes, "a mask");
  for (Mask rest = lanes; rest != 0;) {
    const int lane = std::countr_zero(rest);
    const auto mask = static_cast<Mask>(values_[members][lane]);
    if ((mask >> lane & 1) == 0)
      violation(lane, fmt::format("bad mask: {:#010x} leaves out the lane that uses it", mask));
    if ((mask & ~lanes) != 0 && (mask & ~lanes & ~departed()) != 0)
      violation(lane, fmt::format("bad mask: it is {:#010x}, but only {:#010x} are here", mask, lanes));
    for_lanes(mask & lanes, [&](int other) {
      if (static_cast<Mask>(values_[members][other]) != mask) violation(other, "bad mask: its members disagree on it");
    });
    rest &= ~mask;
  }
}

void Warp::shuffle(const Instruction& i, Mask lanes) {
  check_members(i.in[3], lanes);
  require_defined(i.in[1], lanes, "a lane");
  Lanes result{}, in_range{};
  Mask undefined = 0;
  for_lanes(lanes, [&](int lane) {
    const int b = static_cast<int>(values_[i.in[1]][lane] & 31);
    const int clamp = static_cast<int>(values_[i.in[2]][lane] & 31);
    const int segment = static_cast<int>(values_[i.in[2]][lane] >> 8 & 31);
    const int bound = (lane & segment) | (clamp & ~segment);
    int from = i.kind == Kind::shuffle_up     ? lane - b
               : i.kind == Kind::shuffle_down ? lane + b
               : i.kind == Kind::shuffle_xor  ? lane ^ b
                                              : (lane & segment) | (b & ~segment);
    in_range[lane] = i.kind == Kind::shuffle_up ? from >= bound : from <= bound;
    if (in_range[lane] == 0) from = lane;
    result[lane] = values_[i.in[0]][from];
    const Mask usable = lanes & static_cast<Mask>(values_[i.in[3]][lane]) & ~status_[i.in[0]].undefined;
    undefined |= (~usable >> from & 1) << lane;
  });
  write(i.out[0], result, lanes, undefined);
  write(i.out[1], in_range, lanes, 0);
}

void Warp::vote(const Instruction& i, Mask lanes) {
  check_members(i.in[1], lanes);
  require_defined(i.in[0], lanes, "a vote");
  const Lanes& values = values_[i.in[0]];
  const Mask ayes = true_lanes(i.in[0]);
  const int unused_bits = 64 - 8 * i.type.bytes;
  Lanes result{};
  for_lanes(lanes, [&](int lane) {
    const Mask members = lanes & static_cast<Mask>(values_[i.in[1]][lane]);
    if (i.kind == Kind::match_any) {
      for_lanes(members,
                [&](int other) { result[lane] |= u64{(values[other] ^ values[lane]) << unused_bits == 0} << other; });
    } else {
      const Mask ballot = ayes & members;
      result[lane] = i.kind == Kind::ballot ? ballot : i.kind == Kind::vote_any ? ballot != 0 : ballot == members;
    }
  });
  write(i.out[0], result, lanes, 0);
}

void Warp::warp_barrier(const Instruction& i, Mask lanes) {
  check_members(i.in[0], lanes);
  const u32 time = ++block_.clock;
  if (static_cast<Mask>(values_[i.in[0]][std::countr_zero(lanes)]) == all_lanes) {
    barriers_.warp = time;
    return;
  }
  for_lanes(lanes, [&](int lane) {
    for_lanes(static_cast<Mask>(values_[i.in[0]][lane]), [&](int other) { barriers_.pairs[lane][other] = time; });
  });
}

}  // namespace ptxsim
