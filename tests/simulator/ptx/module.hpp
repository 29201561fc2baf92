// A PTX module, decoded for the interpreter. Nothing recurses, so every register and variable has one fixed place.
#pragma once

#include <array>
#include <cfenv>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace ptxsim {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr int warp_size = 32;
using Mask = u32;  // a bit for each lane
constexpr Mask all_lanes = ~Mask{0};

/// Prints the message and ends the process. An error code could be hidden by a fall-back to the CPU.
[[noreturn]] void fail(const std::string& message);

struct Type {
  char kind = 'b';  // b, u, s, f, or p for a predicate
  u8 bytes = 0;
};

enum class Space : u8 { global, shared, local, param, generic };
/// Added to an address in a space to make it generic.
constexpr u64 window(Space space) { return static_cast<u64>(space) << 56; }

/// Computes one register from up to four, in all 32 lanes. Readers ignore the bits above their type.
using Lanewise = void (*)(u64* out, const u64* const* in);

enum class Pipe : u8 { alu, fp64, special, memory };
/// A guess at what ptxas makes of an instruction. Those that it usually folds away are free.
struct Timing {
  Pipe pipe = Pipe::alu;
  float slots = 0;  // issued instructions
  float uses = 0;   // of the pipe
  u16 latency = 0;  // clocks
};

// clang-format off
enum class Kind : u8 {
  lanewise, select, pack,
  load, store, atomic, copy_argument,
  shuffle_up, shuffle_down, shuffle_xor, shuffle_index, vote_any, vote_all, ballot, match_any, warp_barrier,
  active_mask, block_barrier, branch, call, exit, trap, end,
};
// clang-format on

/// Registers are numbered across the module. Constants are registers too, and these few are built in.
using Register = u32;
enum : Register {  // NOLINT(performance-enum-size): these are the first registers
  sink,
  zero,
  tid,
  ntid = tid + 3,
  ctaid = ntid + 3,
  nctaid = ctaid + 3,
  laneid = nctaid + 3,
  built_in
};

struct Instruction {
  Kind kind = Kind::lanewise;
  Type type;
  Space space = Space::generic;
  u8 inputs = 0;
  u8 width = 1;  // of a vector access
  bool guard_negated = false;
  bool is_uniform = false;    // bra.uni
  bool is_read_only = false;  // ld.nc
  bool takes_max = false;     // an atomic that does not add
  int rounding = FE_TONEAREST;
  Register guard = sink;
  std::array<Register, 5> in{};  // an access has its address first
  std::array<Register, 4> out{};
  Lanewise before = nullptr, compute = nullptr, after = nullptr;
  u64 offset = 0;  // of an address; the size for copy_argument
  u32 target = 0;  // an instruction, or for a call a function
  u32 join = 0;    // where lanes that part at this branch meet again
  u32 line = 0;
  Timing timing;
};

struct Variable {
  u64 offset = 0, bytes = 0;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  u32 entry = 0, end = 0;
  std::vector<Variable> params, results;
  u64 shared_bytes = 0, stack_bytes = 0;
  u64 max_threads = 1024;
};

struct Module {
  std::string text;
  std::vector<Instruction> code;
  std::vector<Function> functions;
  u32 registers = built_in;
  std::map<u64, Register> constants{{0, zero}};
  std::vector<Variable> shared, local;

  std::string source_line(u32 line) const;
};

/// Dynamic shared memory starts here, above every static variable.
constexpr u64 dynamic_shared_offset = 64 << 10;

/// Puts a global or constant variable in device memory, and returns its address.
using PlaceGlobal = std::function<u64(std::span<const u8> contents)>;

/// Fails at anything that it does not know.
Module parse(std::string text, const PlaceGlobal& place_global);

/// Sets the `join` of each branch to its immediate post-dominator.
void find_joins(std::vector<Instruction>& code, const Function& function);

}  // namespace ptxsim
