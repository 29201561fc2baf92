#pragma once

#include "host/backends/backend.hpp"

namespace montegrad::cpu {

/// The schedule must outlive the result.
std::unique_ptr<backend::Executable> compile(const ir::Schedule& schedule);

}  // namespace montegrad::cpu
