// The memory that a Code runs in.
#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <bit>
#include <span>

#include "host/backends/cpu/tiles/code.hpp"

namespace montegrad::cpu {

/// The values from the run stage, which every thread reads.
template <class T>
class Uniforms {
 public:
  explicit Uniforms(const Code& code) : code_(code) {}

  void bind(ir::Id id, ir::Type type, std::span<const double> values) {
    using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    T* to = data() + code_.registers[code_.register_of[id]].offset;
    if (type == ir::Type::real) {
      std::ranges::copy(values, to);
      return;
    }
    for (const double x : values) *to++ = std::bit_cast<T>(static_cast<Integer>(type == ir::Type::boolean ? -x : x));
  }
  /// A program that only ever runs as arrays never pays for this copy of its data.
  T* data() {
    values_.resize(code_.uniform_elements + kernels::simd::lane_multiple);
    return values_.data();
  }

 private:
  const Code& code_;
  std::vector<T> values_;
};

/// One thread's registers.
template <class T>
class TileMemory {
 public:
  TileMemory(const Code& code, Uniforms<T>& uniforms, int widest)
      : code_(code),
        uniforms_(uniforms.data()),
        registers_(code.registers.size()),
        shared_(code.shared_elements + kernels::simd::lane_multiple),
        rows_(hwy::AllocateAligned<T>((code.rows + code.tape_rows + 1) * widest)) {
    if (!rows_) throw Error("There is not enough memory for a tile of this model on every thread. Use fewer threads.");
  }

  void set_lanes(int lanes) {
    if (std::exchange(tile.lanes, lanes) == lanes) return;
    tile.registers = registers_.data();
    for (std::size_t reg = 0; reg < registers_.size(); ++reg) {
      const auto [area, offset] = code_.registers[reg];
      using Area = Location::Area;
      registers_[reg] = area == Area::uniforms ? uniforms_ + offset
                        : area == Area::shared ? &shared_[offset]
                                               : &rows_[(offset + (area == Area::tape ? code_.rows : 0)) * lanes];
    }
  }
  std::span<T> rows() { return {rows_.get(), static_cast<std::size_t>(code_.rows * tile.lanes)}; }
  void run(std::span<const kernels::simd::Instruction> all) { execute(all.data(), all.data() + all.size(), tile); }

  kernels::simd::Tile tile;

 private:
  const Code& code_;
  T* uniforms_;
  std::vector<void*> registers_;
  std::vector<T> shared_;
  hwy::AlignedFreeUniquePtr<T[]> rows_;
};

}  // namespace montegrad::cpu
