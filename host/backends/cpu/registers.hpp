#pragma once

#include <map>

#include "host/backends/cpu/code.hpp"

namespace montegrad::cpu {

/// Hands out registers. It reuses rows most recent first, so that a tile's working set stays in cache.
class Registers {
 public:
  explicit Registers(Code& code) : code_(code) {}

  /// Storage that is never reused.
  int reserve(Location::Area area, std::int64_t size);
  int take_rows(int rows);
  void release(int reg);

 private:
  Code& code_;
  std::map<int, int> rows_of_;
  std::map<int, std::vector<int>> free_;  // by rows
};

}  // namespace montegrad::cpu
