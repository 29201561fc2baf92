// Program::estimate_share and Program::merge, in the form that also serves the training steps of montegrad::mpi.
#pragma once

#include "host/statistics/estimate_state.hpp"
#include "montegrad/program.hpp"

namespace montegrad::detail {

MONTEGRAD_API Share run_share(const Program& program, int index, int count, const RunOptions& options, bool is_step);

/// The shares of a step come with something to use its gradient.
MONTEGRAD_API Estimate merge(const Program& program, std::span<const Share> shares, const UseGradient* for_step);

}  // namespace montegrad::detail
