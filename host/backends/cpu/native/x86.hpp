#pragma once

#include <memory>

#include "host/backends/cpu/native/strand.hpp"

namespace montegrad::cpu {

struct MachineCode {
  std::vector<kernels::simd::Routine> routines;  // one for each strand, or none at all
  std::shared_ptr<void> memory;
};

/// Whether this build has Xbyak, and the routines in use are those of AVX2 or AVX-512.
bool has_assembler();

/// For tiles of `lanes`. It has no routines if executable memory is denied.
MachineCode assemble(std::span<const Strand> strands, const Code& code, bool wide, int lanes);

}  // namespace montegrad::cpu
