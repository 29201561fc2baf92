// The SIMD path interprets a list of instructions over a tile of samples, so that the cost of dispatch is shared
// by hundreds of lanes and every operand stays in cache.
//
// A value is either varying, one row of `Tile::lanes` elements for each element of the value, or shared by all
// lanes and stored once. Ints and Booleans (0 or all ones) are as wide as the program's Real.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/noise.hpp"
#include "kernels/slice.hpp"

namespace montegrad::kernels::simd {

/// Tiles are a multiple of this wide, and shared values are followed by this much padding.
constexpr int lane_multiple = 32;

struct Tile {
  void** registers = nullptr;
  int lanes = 0;
  u64 first = 0;  // the sample in lane 0, a multiple of `lanes`
  int begin = 0;  // the lanes that count
  int end = 0;
  int used = lane_multiple;  // a power of two. If it is less than that, no lane from there on counts
  const Slice* slice = nullptr;
  double* totals = nullptr;  // the row of lane `begin`'s segment
  int row_width = 0;
  const double* batch_totals = nullptr;  // these three are for the batch stage
  double* outputs = nullptr;
  int output_step = 0;
  u64 fault = no_fault;
  u64 serial = 0;  // changes with every tile, to invalidate cached noise
};

struct Operand {
  int reg = -1;
  int length = 1;
  bool shared = false;
};

/// Where a noise instruction's quads are: `base`, plus each index register times its stride.
struct NoiseAddress {
  Packing packing = Packing::samples;
  u64 base = 0;
  std::vector<std::pair<int, u64>> indices;
};

struct Instruction;
using Routine = void (*)(const Instruction&, Tile&);

struct Instruction {
  Routine routine = nullptr;
  Operand out;
  std::array<Operand, 3> in;
  Operand extra;    // a second result, or a routine's own storage
  int setting = 0;  // routines.hpp says what each routine takes it for
  int body = 0;     // how many of the instructions that follow are a loop's body
  const NoiseAddress* noise = nullptr;
};

inline void execute(const Instruction* first, const Instruction* last, Tile& tile) {
  for (; first != last; first += 1 + first->body) first->routine(*first, tile);
}

template <class T>
T* at(const Tile& tile, const Operand& operand) {
  return static_cast<T*>(tile.registers[operand.reg]);
}

}  // namespace montegrad::kernels::simd
