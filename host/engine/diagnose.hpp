// Turning a failed run into a message. None of this runs unless something has gone wrong.
#pragma once

#include <optional>

#include "host/engine/hoisted.hpp"

namespace montegrad::engine {

/// Replays the sample through the model, with its checks still in it, to find the offending value. There is no
/// sample if the check depends on inputs alone.
Error failed_check(const ir::Graph& model, const Snapshots& inputs, int code, const kernels::Slice& slice,
                   std::optional<kernels::u64> sample);

struct NonFiniteSample {
  kernels::u64 sample = 0;

  std::vector<double> totals;  // its own, which are all finite if it took a sum to overflow
};

/// The first sample of a slice with a non-finite term, found by running ever smaller parts of it again.
NonFiniteSample find_non_finite(backend::Executable& executable, const ir::Symbols& symbols, kernels::Slice slice,
                                const backend::Resources& resources, std::span<const double> totals);

}  // namespace montegrad::engine
