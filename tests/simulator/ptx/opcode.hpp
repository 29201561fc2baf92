#pragma once

#include <algorithm>
#include <optional>
#include <sstream>

#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {

inline std::optional<Type> type_named(const std::string& name) {
  if (name == "pred") return Type{'p', 1};
  for (const char kind : {'b', 'u', 's', 'f'}) {
    for (u8 bytes = kind == 'f' ? 4 : 1; bytes <= 8; bytes *= 2) {
      if (name == kind + std::to_string(8 * bytes)) return Type{kind, bytes};
    }
  }
  return std::nullopt;
}

/// An opcode such as fma.rn.f32. A decoder takes each modifier that it understands, and none may be left over.
class Opcode {
 public:
  explicit Opcode(const std::string& text) {
    std::istringstream parts(text);
    std::getline(parts, name, '.');
    for (std::string part; std::getline(parts, part, '.');) {
      const std::optional<Type> type = type_named(part);
      type ? types.push_back(*type) : modifiers_.push_back(part);
    }
  }

  bool take(const std::string& modifier) { return std::erase(modifiers_, modifier) != 0; }
  bool is_used_up() const { return modifiers_.empty(); }

  std::string name;
  std::vector<Type> types;

 private:
  std::vector<std::string> modifiers_;
};

/// Fills in an instruction that works on each lane alone. It leaves `compute` null if it knows no such instruction.
void decode_arithmetic(Opcode& opcode, Instruction& instruction);

/// For add, sub and mad with a carry, which is their fourth input: the result, and the carry out.
std::pair<Lanewise, Lanewise> decode_with_carry(Opcode& opcode);

/// Call it before the modifiers are taken.
Timing timing_of(Opcode opcode);

}  // namespace ptxsim
