// Loads, stores and atomics, with their checks.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "tests/simulator/machine/warp.hpp"

namespace ptxsim {
namespace {

const char* name_of(Space space) {
  return std::array{"global", "shared", "local", "param"}.at(static_cast<int>(space));
}

bool is_common(Space space) { return space == Space::global || space == Space::shared; }

template <class T>
u64 read_as(const u8* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return static_cast<u64>(value);
}

u64 read(const u8* from, Type type) {
  const bool is_signed = type.kind == 's';
  switch (type.bytes) {
    case 1: return is_signed ? read_as<std::int8_t>(from) : read_as<u8>(from);
    case 2: return is_signed ? read_as<std::int16_t>(from) : read_as<u16>(from);
    case 4: return is_signed ? read_as<std::int32_t>(from) : read_as<u32>(from);
    default: return read_as<u64>(from);
  }
}

bool has(const Region& region, u64 offset, u64 bytes, Byte state) {
  bool found = false;
  for (u64 k = 0; k < bytes; ++k) found |= region.state[offset + k] == state;
  return found;
}

u64 sum(u64 a, u64 b, Type type) {
  if (type.kind != 'f') return a + b;
  if (type.bytes == 8) return std::bit_cast<u64>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  return std::bit_cast<u32>(std::bit_cast<float>(static_cast<u32>(a)) + std::bit_cast<float>(static_cast<u32>(b)));
}

}  // namespace

Warp::Place Warp::locate(const Instruction& i, int lane) {
  Place place{i.space, nullptr, values_[i.in[0]][lane] + i.offset};
  if (i.space == Space::generic) {
    const u64 top = place.offset >> 56;
    place.space = top < static_cast<u64>(Space::generic) ? static_cast<Space>(top) : Space::global;
    place.offset -= window(place.space);
  }
  if (i.space == Space::shared) place.offset = static_cast<u32>(place.offset);
  const u64 address = place.offset, bytes = u64{i.type.bytes} * i.width;
  const auto reject = [&](const char* why) {
    violation(lane, fmt::format("{}: {} bytes at {} address {:#x}", why, bytes, name_of(place.space), address));
  };

  if ((address & (bytes - 1)) != 0) reject("misaligned access");
  if (place.space == Space::global) {
    if (last_allocation_ == nullptr || !last_allocation_->holds(address, 1))
      last_allocation_ = block_.memory.find(address);
    if (last_allocation_ == nullptr) reject("out of bounds");
    if (last_allocation_->residence == Residence::device && last_allocation_->device != block_.launch.device)
      reject("another GPU's memory");
    place.region = &last_allocation_->region;
    place.offset -= last_allocation_->address;
  } else {
    place.region = place.space == Space::shared  ? &block_.shared
                   : place.space == Space::local ? &local_[lane]
                                                 : &block_.launch.params;
  }
  const u64 size = place.region->state.size();
  if (place.offset >= size || bytes > size - place.offset || has(*place.region, place.offset, bytes, Byte::outside))
    reject("out of bounds");
  if (place.space == Space::param && i.kind != Kind::load) reject("store to a kernel argument");
  return place;
}

/// Accesses of less than a word are not checked.
void Warp::check_races(const Instruction& i, const Place& place, int lane, Touch::Group group) {
  const Touch now{block_.clock, block_.index, static_cast<u16>(index_ * warp_size + lane), group,
                  i.kind == Kind::atomic};
  const auto reject = [&](const char* what, const char* other, const Touch& before) {
    violation(lane, fmt::format("{} in {} memory: no barrier since a {} by block {}, thread {}", what,
                                name_of(place.space), other, before.block, before.thread));
  };
  for (u64 word = 0; word < u64{i.type.bytes} * i.width / 4; ++word) {
    auto& [write, read] = place.region->history_at(place.offset + 4 * word);
    Touch merged = now;
    if (!barriers_.order(write, now)) {
      if (!write.is_atomic || !now.is_atomic) reject("race", "write", write);
      if (i.type.kind == 'f') reject("sum in no fixed order", "floating-point atomic", write);
      merged.group = write.group_with(now);
    }
    if (i.is_read_only && write.time >= block_.launch_time) violation(lane, "ld.nc of memory that this launch wrote");
    const bool follows_reads = barriers_.order(read, now);
    if (i.kind == Kind::load) {
      if (!follows_reads) merged.group = read.group_with(now);
      read = merged;
    } else {
      if (!follows_reads) reject("race", "read", read);
      write = merged;
    }
  }
}

/// Local memory is interleaved by words, so that a sector holds one word of 8 lanes.
void Warp::count_sectors(const Instruction& i, Space space, Mask lanes) {
  if ((space != Space::global && space != Space::local) || i.timing.slots == 0) return;
  std::array<u64, warp_size> sectors;
  auto* end = sectors.begin();
  for_lanes(lanes, [&](int lane) {
    const u64 address = values_[i.in[0]][lane] + i.offset;
    const u64 sector = space == Space::global ? address / 32 : address / 4 * 4 + lane / 8;
    if (end == sectors.begin() || (end[-1] != sector && std::find(sectors.begin(), end, sector) == end))
      *end++ = sector;
  });
  const u64 count = end - sectors.begin();
  space == Space::global ? cost_.global_sectors += count
                         : cost_.local_sectors += count * std::max(i.type.bytes * i.width / 4, 1);
}

void Warp::load(const Instruction& i, Mask lanes) {
  require_defined(i.in[0], lanes, "an address");
  const int first = std::countr_zero(lanes);
  const Space space = locate(i, first).space;
  const Lanes& addresses = values_[i.in[0]];
  const bool is_broadcast = space != Space::local && !std::has_single_bit(lanes) &&
                            std::ranges::count(addresses, addresses[first]) == warp_size;
  const Mask readers = is_broadcast ? 1U << first : lanes;
  count_sectors(i, space, readers);

  Lanes result[4];
  Mask undefined[4] = {};
  for_lanes(readers, [&](int lane) {
    const Place place = locate(i, lane);
    if (is_common(place.space)) check_races(i, place, lane, is_broadcast ? Touch::warp : Touch::one_thread);
    for (u64 k = 0, at = place.offset; k < i.width; ++k, at += i.type.bytes) {
      result[k][lane] = read(place.region->bytes() + at, i.type);
      if (!has(*place.region, at, i.type.bytes, Byte::unset)) continue;
      // The compiler may load more than it needs, with a vector or from the stack.
      if (is_common(place.space) && i.width == 1)
        violation(lane, fmt::format("uninitialised read of {} memory, at offset {}", name_of(place.space), at));
      undefined[k] |= is_broadcast ? lanes : 1U << lane;
    }
  });
  for (unsigned k = 0; k < i.width; ++k) {
    if (is_broadcast) result[k].fill(u64{result[k][first]});
    write(i.out[k], result[k], lanes, undefined[k]);
  }
}

void Warp::store(const Instruction& i, Mask lanes) {
  require_defined(i.in[0], lanes, "an address");
  count_sectors(i, locate(i, std::countr_zero(lanes)).space, lanes);
  for_lanes(lanes, [&](int lane) {
    const Place place = locate(i, lane);
    if (is_common(place.space)) check_races(i, place, lane, Touch::one_thread);
    for (u64 k = 1, at = place.offset; k <= i.width; ++k, at += i.type.bytes) {
      if (is_common(place.space)) require_defined(i.in[k], 1U << lane, "a result");
      std::memcpy(place.region->bytes() + at, &values_[i.in[k]][lane], i.type.bytes);
      std::fill_n(&place.region->state[at], i.type.bytes,
                  (status_[i.in[k]].undefined >> lane & 1) != 0 ? Byte::unset : Byte::set);
    }
  });
}

void Warp::atomic(const Instruction& i, Mask lanes) {
  require_defined(i.in[0], lanes, "an address");
  require_defined(i.in[1], lanes, "a result");
  count_sectors(i, locate(i, std::countr_zero(lanes)).space, lanes);
  Lanes old{};
  for_lanes(lanes, [&](int lane) {
    const Place place = locate(i, lane);
    if (!is_common(place.space)) violation(lane, "atomic on local memory");
    check_races(i, place, lane, Touch::one_thread);
    if (has(*place.region, place.offset, i.type.bytes, Byte::unset)) violation(lane, "uninitialised read by an atomic");
    old[lane] = read(place.region->bytes() + place.offset, i.type);
    const u64 term = read(reinterpret_cast<const u8*>(&values_[i.in[1]][lane]), i.type);
    const u64 total = i.takes_max ? std::max(old[lane], term) : sum(old[lane], term, i.type);
    std::memcpy(place.region->bytes() + place.offset, &total, i.type.bytes);
  });
  write(i.out[0], old, lanes, 0);
}

void Warp::copy_argument(const Instruction& i, Mask lanes) {
  const u64 from = values_[i.in[0]][0], to = values_[i.in[1]][0];
  for_lanes(lanes, [&](int lane) {
    std::copy_n(&local_[lane].data[from], i.offset, &local_[lane].data[to]);
    std::copy_n(&local_[lane].state[from], i.offset, &local_[lane].state[to]);
  });
}

}  // namespace ptxsim
