#include "host/backends/cpu/native/native.hpp"

#include <cstdlib>

namespace montegrad::cpu {
namespace {

bool is_turned_off() {
  const char* setting = std::getenv("MONTEGRAD_NATIVE");  // NOLINT(concurrency-mt-unsafe): the library never changes it
  return setting != nullptr && std::string_view(setting) == "0";
}

}  // namespace

NativeCode::NativeCode(const Code& code, bool wide) : code_(code), wide_(wide) {
  constexpr std::size_t most_instructions = 1 << 13;  // which take a few milliseconds to assemble
  is_wanted_ = has_assembler() && !is_turned_off() && code.instructions.size() <= most_instructions;
}

void NativeCode::fuse(std::size_t first, std::size_t end) {
  constexpr int most_rows = 128;  // so that the processor can overlap one vector's steps with the next's
  while (first < end) {
    std::size_t last = first;
    for (int rows = 0; last < end && rows < most_rows; ++last) {
      const int more = rows_in_strand(code_.instructions[last], code_.meanings[last], wide_);
      if (more == 0) break;
      rows += more;
    }
    if (last > first) {
      strands_.push_back(strand_of(std::span(code_.instructions).subspan(first, last - first),
                                   std::span(code_.meanings).subspan(first, last - first)));
      fused_.emplace_back();
      first = last;
      continue;
    }
    const int header = ir::append(fused_, code_.instructions[first]);
    const std::size_t after = first + 1 + fused_[header].body;
    fuse(first + 1, after);
    fused_[header].body = static_cast<int>(fused_.size()) - header - 1;
    first = after;
  }
}

std::span<const kernels::simd::Instruction> NativeCode::instructions(TileWidth width) {
  if (!is_wanted_) return code_.instructions;
  if (const auto found = versions_.find(width); found != versions_.end()) return found->second.instructions;
  if (fused_.empty()) fuse(0, code_.instructions.size());
  Version version{fused_, strands_.empty() ? MachineCode() : assemble(strands_, code_, wide_, width)};
  is_wanted_ = !version.machine_code.routines.empty();
  if (!is_wanted_) return code_.instructions;
  for (auto routine = version.machine_code.routines.begin();
       kernels::simd::Instruction& instruction : version.instructions) {
    if (instruction.routine == nullptr) instruction.routine = *routine++;
  }
  return (versions_[width] = std::move(version)).instructions;
}

}  // namespace montegrad::cpu
