#pragma once

#include <map>

#include "host/backends/cpu/native/x86.hpp"

namespace montegrad::cpu {

/// A Code's instructions, with each run of cheap ones as a single routine in machine code. The bits are the same. Where
/// there can be no such code, or under MONTEGRAD_NATIVE=0, they stay as they are.
class NativeCode {
 public:
  NativeCode(const Code& code, bool wide);

  /// It assembles them for each width of tile when that is first used.
  std::span<const kernels::simd::Instruction> instructions(TileWidth width);

 private:
  struct Version {
    std::vector<kernels::simd::Instruction> instructions;
    MachineCode machine_code;
  };
  void fuse(std::size_t first, std::size_t end);

  const Code& code_;
  bool wide_, is_wanted_;
  std::vector<kernels::simd::Instruction> fused_;  // a strand's has no routine
  std::vector<Strand> strands_;
  std::map<TileWidth, Version> versions_;
};

}  // namespace montegrad::cpu
