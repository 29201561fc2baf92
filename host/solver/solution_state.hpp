#pragma once

#include "host/statistics/estimate_state.hpp"

namespace montegrad::detail {

struct SolutionState {
  Estimate estimate;
  std::vector<ResultLayout::Parameter> parameters;
  std::vector<Statistic> fitted;
  std::vector<std::string> warnings;
  int steps = 0;
  bool converged = false;
};

}  // namespace montegrad::detail
