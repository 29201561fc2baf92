#include "host/backends/cpu/tiles/registers.hpp"

namespace montegrad::cpu {

int Registers::reserve(Location::Area area, std::int64_t size) {
  using Area = Location::Area;
  constexpr std::int64_t padding = kernels::simd::lane_multiple;
  std::int64_t unused = 0;
  std::int64_t& end = area == Area::uniforms ? code_.uniform_elements
                      : area == Area::shared ? code_.shared_elements
                      : area == Area::rows   ? code_.rows
                      : area == Area::tape   ? code_.tape_rows
                                             : unused;
  // Routines write shared values in whole vectors.
  if (area == Area::shared) size = (size + padding - 1) / padding * padding;
  return ir::append(code_.registers, {area, std::exchange(end, end + size)});
}

int Registers::take_rows(int rows) {
  std::vector<int>& free = free_[rows];
  if (free.empty()) {
    const int reg = reserve(Location::Area::rows, rows);
    rows_of_[reg] = rows;
    return reg;
  }
  const int reg = free.back();
  free.pop_back();
  std::erase(freed_, reg);
  return reg;
}

void Registers::release(int reg) {
  const auto found = rows_of_.find(reg);
  if (found == rows_of_.end()) return;
  free_[found->second].push_back(reg);
  freed_.push_back(reg);
}

}  // namespace montegrad::cpu
