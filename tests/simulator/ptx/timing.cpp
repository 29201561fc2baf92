// Rough costs on an H100, chosen on the low side. Every load is taken to hit in L1.
#include "tests/simulator/ptx/opcode.hpp"

namespace ptxsim {

Timing timing_of(Opcode op) {
  const auto is = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return op.name == name; });
  };
  const bool is_float = std::ranges::any_of(op.types, [](Type t) { return t.kind == 'f'; });
  const bool is_wide = std::ranges::any_of(op.types, [](Type t) { return t.bytes == 8; });
  constexpr Timing folded{}, simple{Pipe::alu, 1, 1, 4}, half{Pipe::alu, 0.5, 0.5, 2};

  if (is({"mov", "cvta", "not", "neg", "abs", "bar", "barrier"}) || op.take("param") || op.take("uni")) return folded;
  if (is({"ld", "st", "atom", "red", "shfl", "match"})) return {Pipe::memory, 1, 1, 24};
  if (is({"selp", "bra", "call", "ret"})) return simple;
  if (op.take("approx")) return {Pipe::special, 1, 1, 16};
  if (is({"div", "rem", "rcp", "sqrt"})) {
    if (!is_float) return {Pipe::special, 16, 3, 80};
    return is_wide ? Timing{Pipe::fp64, 12, 8, 80} : Timing{Pipe::special, 7, 1, 36};
  }
  if (is({"cvt"})) return !is_float ? folded : is_wide ? Timing{Pipe::special, 1, 1, 12} : simple;
  if (is_float) return is_wide ? Timing{Pipe::fp64, 1, 1, 8} : simple;
  // Two logical operations make one LOP3, and the halves of a product one IMAD.WIDE.
  if (is({"and", "or", "xor"})) return half;
  if (is({"mul"}) && op.take("hi")) return {Pipe::alu, 0, 0, 4};
  return simple;
}

}  // namespace ptxsim
