#pragma once

#include "host/passes/jumps/candidates.hpp"

namespace montegrad::passes::jumps {

/// Runs a scope twice more on the sample's noise, with the picked candidate's pivot at its root, and its threshold
/// first not crossed and then crossed. `among` are the thresholds that it may be. Gives each objective's first cost
/// less its second.
std::vector<Id> replay_across(Sketch& sketch, const Forms& forms, const Uses& uses, Line* line, Candidates& candidates,
                              const std::vector<Id>& among, const Candidate& picked);

}  // namespace montegrad::passes::jumps
