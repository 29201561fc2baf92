#pragma once

#include "host/arrays/machine.hpp"

namespace montegrad::cpu {

/// `symbols` must outlive the result.
std::unique_ptr<arrays::Machine> array_machine(const ir::Symbols& symbols);

}  // namespace montegrad::cpu
