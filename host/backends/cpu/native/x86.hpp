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

struct TileWidth {
  int lanes = 0;
  /// The first lanes, past which none counts. The others get copies of theirs, so that an index is still in range.
  int used = 0;
  auto operator<=>(const TileWidth&) const = default;
};

/// It has no routines if executable memory is denied.
MachineCode assemble(std::span<const Strand> strands, const Code& code, bool wide, TileWidth width);

}  // namespace montegrad::cpu
