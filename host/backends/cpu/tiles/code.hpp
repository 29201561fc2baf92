#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "host/ir/schedule.hpp"
#include "kernels/simd/routines.hpp"

namespace montegrad::cpu {

/// Where a register points.
struct Location {
  enum class Area : std::uint8_t {
    uniforms,  // bound by the engine and read by every thread; the offset is in elements
    shared,    // a thread's own, in elements
    rows,      // a thread's own, in rows of a tile
    tape,      // the same, but seldom in cache
    pointer,   // set by an instruction
  };
  Area area = Area::pointer;
  std::int64_t offset = 0;
};

/// What native code must know of an instruction.
struct Meaning {
  /// Its operation, if a strand might do the same. A copy counts as `concat`, and writing to a tape as `recall`.
  ir::Op op = ir::Op::constant;
  int first_row = 0;       // at a constant index
  std::vector<int> frees;  // the registers that nothing reads from here on
};

/// One stage of a schedule, as instructions for tiles of any width.
struct Code {
  std::vector<kernels::simd::Instruction> instructions;
  std::vector<Meaning> meanings;  // of each
  std::deque<kernels::simd::NoiseAddress> noise;
  std::vector<Location> registers;
  std::vector<int> register_of;  // by node
  std::int64_t uniform_elements = 0;
  std::int64_t shared_elements = 0;
  std::int64_t rows = 0;
  std::int64_t tape_rows = 0;
  double work = 0;                 // rows that one sample touches, at most
  kernels::simd::Operand weights;  // of the batch stage: the row that its totals are multiplied by
};

kernels::simd::Elementwise routine_for(ir::Op op);

Code generate_for_samples(const ir::Schedule& schedule);
/// `columns[k]` is where output k starts in a row of outputs.
Code generate_for_batches(const ir::Schedule& schedule, std::span<const int> columns);

}  // namespace montegrad::cpu
