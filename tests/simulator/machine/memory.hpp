#pragma once

#include <cstdlib>
#include <memory>

#include "tests/simulator/machine/races.hpp"

namespace ptxsim {

enum class Byte : u8 { unset, set, outside };

/// Its elements start as zero bytes, and take no memory until they are touched: a GPU has more than the host.
template <class T>
struct LazyAllocator {
  using value_type = T;
  T* allocate(std::size_t count) {
    void* memory = std::calloc(count, sizeof(T));
    if (memory == nullptr) fail("the host has no memory left");
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t /*count*/) { std::free(memory); }
  void construct(T* /*element*/) {}
  bool operator==(const LazyAllocator&) const = default;
};
template <class T>
using LazyVector = std::vector<T, LazyAllocator<T>>;

/// Memory, with the state of each byte and the history of each 4-byte word.
struct Region {
  Region() = default;
  /// It starts unset.
  explicit Region(u64 bytes) : data(bytes), state(bytes) {}
  /// Only these variables may be touched, and they start unset.
  explicit Region(const std::vector<Variable>& variables);

  History& history_at(u64 offset) {
    if (history.empty()) history = LazyVector<History>(state.size() / 4 + 1);
    return history[offset / 4];
  }
  u8* bytes() { return host != nullptr ? host : data.data(); }

  LazyVector<u8> data;
  u8* host = nullptr;  // stands in for `data` if the host may touch the memory too
  LazyVector<Byte> state;
  LazyVector<History> history;
};

enum class Residence : u8 { device, pinned, managed };

struct Allocation {
  u64 address = 0, size = 0;
  Residence residence = Residence::device;
  int device = 0;
  bool is_of_primary_context = true;
  Region region;

  bool holds(u64 from, u64 bytes) const { return from >= address && from - address + bytes <= size; }
};

/// The host faults if it follows a device pointer. No address is used twice, so a stale pointer never works.
class GlobalMemory {
 public:
  Allocation& allocate(u64 bytes, Residence residence, int device);
  void free(const Allocation& allocation);
  /// Null if no live allocation holds that byte.
  Allocation* find(u64 address);
  u64 used_on(int device) const;

 private:
  std::map<u64, Allocation> allocations_;
};

}  // namespace ptxsim
