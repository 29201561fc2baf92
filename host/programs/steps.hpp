// A training step. It needs only the mean of the gradient, so it may pool its batches and leave their errors for later.
#pragma once

#include "host/engine/engines.hpp"
#include "montegrad/program.hpp"

namespace montegrad::detail {

/// Program::estimate, for a caller that has the Turn.
Estimate estimate_in_turn(const Program& program, const RunOptions& options);

/// `use` is called while the program is held.
Estimate run_step(const Program& program, const RunOptions& options, const UseGradient& use);

/// The end of that, for an engine of the program that has summed all the samples. The caller has the Turn.
Estimate finish_step(const Program& program, Engine& engine, const RunOptions& options, const UseGradient& use);

}  // namespace montegrad::detail
