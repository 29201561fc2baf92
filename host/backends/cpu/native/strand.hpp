// A run of cheap instructions, as steps on one vector of lanes. Each step defines a value once, and only what outlives
// the run is stored.
#pragma once

#include <span>

#include "host/backends/cpu/tiles/code.hpp"

namespace montegrad::cpu {

struct Strand {
  // clang-format off
  enum class Kind : std::uint8_t {
    load, store,
    broadcast, constant,  // these two can be made again at any time
    add, sub, mul, div, sqrt, fma, fnma,
    lesser, greater,  // a < b ? a : b, and a > b ? a : b
    less, less_equal, equal, unordered,
    both, either, differ, second_alone, select,
    int_add, int_sub, int_mul, int_min, int_max, int_greater, int_equal, to_real,
  };
  // clang-format on
  enum class Constant : std::uint8_t { zero, half, one, sign, all_ones };

  /// A row of a register, or an element of a shared one.
  struct Cell {
    int reg = -1, row = 0;
    int step_reg = -1, rows_a_step = 0;  // of a tape
    auto operator<=>(const Cell&) const = default;
  };

  struct Step {
    Kind kind = Kind::load;
    std::array<int, 3> in{-1, -1, -1};
    Cell cell;  // a constant's number is its row
    auto operator<=>(const Step&) const = default;
  };

  std::vector<Step> steps;
};

/// How many rows the instruction works on, or 0 if it cannot be part of a strand.
int rows_in_strand(const kernels::simd::Instruction& instruction, const Meaning& meaning, bool wide);

/// It gives the bits of the instructions' own routines.
Strand strand_of(std::span<const kernels::simd::Instruction> instructions, std::span<const Meaning> meanings);

}  // namespace montegrad::cpu
