#include "tests/simulator/machine/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace ptxsim {

Region::Region(const std::vector<Variable>& variables)
    : Region(variables.empty() ? 0 : (variables.back().offset + variables.back().bytes + 15) / 16 * 16) {
  std::ranges::fill(state, Byte::outside);
  for (const Variable& variable : variables) std::fill_n(state.data() + variable.offset, variable.bytes, Byte::unset);
}

Allocation& GlobalMemory::allocate(u64 bytes, Residence residence, int device) {
  constexpr u64 guard = 1 << 20;
  void* pages = mmap(nullptr, bytes + guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) fail("the host has no address space left");
  const auto address = reinterpret_cast<u64>(pages);
  Allocation& made = allocations_[address] = {address, bytes, residence, device};
  if (residence == Residence::device) {
    made.region = Region(bytes);
  } else {
    if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) != 0) fail("the host has no memory left");
    made.region.host = static_cast<u8*>(pages);
    made.region.state.assign(bytes, Byte::set);  // the host's writes cannot be seen, so they are assumed
    std::fill_n(made.region.host, bytes, 0xff);
  }
  return made;
}

void GlobalMemory::free(const Allocation& allocation) {
  const u64 address = allocation.address;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::ignore = mmap(reinterpret_cast<void*>(address), allocation.size, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  allocations_.erase(address);
}

Allocation* GlobalMemory::find(u64 address) {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& found = (--after)->second;
  return found.holds(address, 1) ? &found : nullptr;
}

u64 GlobalMemory::used_on(int device) const {
  u64 used = 0;
  for (const auto& [address, each] : allocations_)
    used += each.residence == Residence::device && each.device == device ? each.size : 0;
  return used;
}

}  // namespace ptxsim
