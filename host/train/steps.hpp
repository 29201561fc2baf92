// The training loop, which montegrad::mpi shares.
#pragma once

#include "host/statistics/estimate_state.hpp"
#include "montegrad/train.hpp"

namespace montegrad::detail {

/// Runs one step's samples, passes their gradient to its second argument, and returns their estimate.
using StepSource = std::function<Estimate(const RunOptions&, const UseGradient&)>;

/// `direction` is 1 to maximise, and -1 to minimise.
MONTEGRAD_API History train(const StepSource& source, const TrainOptions& options, double direction);

}  // namespace montegrad::detail
