// The passes that turn a mistake in a sample into an error or a warning.
#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Settles which checks a run makes: it drops those that cannot fail, clamps and checks the other indices, and
/// checks that no NaN decides a jump.
ir::Graph place_checks(const ir::Graph& graph);

/// Removes the marks on draws that are clamped inside their support, and warns where that may bias the cost.
ir::Graph watch_clamped_draws(ir::Graph graph);

/// Narrows the checks for impossible outcomes to the samples where a parameter moves them, and checks each log of
/// such a 0 that an exp would hide. One of `logs_of_inputs` only warns, since the user can see its weight.
ir::Graph watch_moved_zeros(ir::Graph graph, const std::vector<Place>& logs_of_inputs);
/// The lines that take a log of the inputs alone. Ask before keep_exact_logs, which splits such logs off others.
std::vector<Place> find_logs_of_inputs(const ir::Graph& graph);

/// Turns `checked` marks into `fail` effects that fire only if the marked value is selected into a cost.
ir::Graph lower_checks(const ir::Graph& graph);

}  // namespace montegrad::passes
