// Training steps that stay on a GPU: the parameters and the optimiser's state are there, and the host only launches.
#pragma once

#include <exception>

#include "host/train/optimizer_state.hpp"

namespace montegrad::detail {

struct GpuHistory {
  std::vector<Statistic> values;
  std::exception_ptr interruption;  // what a Heartbeat threw after them
};

/// Takes up to `most` steps after that of `options.seed`, and returns their values. It stops before one that fails or
/// that `scale_of` has nothing for, and before the last, whose warnings are wanted. The ordinary path then goes on,
/// with the same bits as if it had taken them all.
GpuHistory take_steps_on_gpu(const Program& program, const RunOptions& options, int most, double direction,
                             const std::function<std::optional<double>(int)>& scale_of, OptimizerState& optimizer);

}  // namespace montegrad::detail
