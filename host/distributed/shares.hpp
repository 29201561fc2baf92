// A run that is shared among processes, as montegrad::mpi needs it.
#pragma once

#include "host/distributed/share_state.hpp"
#include "montegrad/program.hpp"

namespace montegrad::detail {

/// Calls its argument for this process's share, and returns every process's.
using Gather = std::function<std::vector<ShareState>(const std::function<ShareState()>&)>;

/// Makes part `index` of `count`, and gathers once for each stage of the run. A training step comes with something to
/// use its gradient.
Estimate estimate_in_shares(const Program& program, int index, int count, const RunOptions& options,
                            const Gather& gather, const UseGradient* for_step);

}  // namespace montegrad::detail
