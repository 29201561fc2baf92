#pragma once

#include <map>
#include <optional>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// A direction in the parameters: for the input of each one that moves, the input that holds its step.
using Step = std::map<int, int>;

/// The derivative of a model along a step, as a model with the same draws. The graph comes from `note_credit`. With a
/// `sampling`, credits have a leave-one-out baseline. Throws MovedJump where the result could not be differentiated
/// again.
Graph differentiate_along(const Graph& graph, const Step& step, std::optional<Sampling> sampling);

}  // namespace montegrad::passes
