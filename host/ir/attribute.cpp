#include "host/ir/attribute.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace montegrad::ir {

std::string_view name_of(Attribute::Kind kind) {
#define MONTEGRAD_NAMED(name) \
  case Attribute::Kind::name: return #name;
  switch (kind) {
    MONTEGRAD_NUMBERED_ATTRIBUTES(MONTEGRAD_NAMED)
    MONTEGRAD_NAMED(seam)
    MONTEGRAD_NAMED(transposed)
    MONTEGRAD_NAMED(scrambles)
    default: return "none";
  }
}

void Attribute::refuse(Kind wanted) const {
  throw std::logic_error(fmt::format("montegrad read a node's {} as its {}", name_of(kind), name_of(wanted)));
}

}  // namespace montegrad::ir
