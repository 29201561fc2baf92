#pragma once

#include <map>

#include "host/backends/cpu/tiles/code.hpp"

namespace montegrad::cpu {

/// Hands out registers. It reuses rows most recent first, so that a tile's working set stays in cache.
class Registers {
 public:
  explicit Registers(Code& code) : code_(code) {}

  /// Storage that is never reused.
  int reserve(Location::Area area, std::int64_t size);
  int take_rows(int rows);
  void release(int reg);
  /// Those that were released since the last call, and are still free.
  std::vector<int> take_freed() { return std::exchange(freed_, {}); }

 private:
  Code& code_;
  std::map<int, int> rows_of_;
  std::map<int, std::vector<int>> free_;  // by rows
  std::vector<int> freed_;
};

}  // namespace montegrad::cpu
