// Models with jumps, written as their term sheets read. tests/truth/make_jumps.py defines them.
#pragma once

#include "workloads.hpp"

namespace bench {

struct JumpModel {
  /// Without `has_gradient`, its parameters are numbers.
  montegrad::Program compile(bool has_gradient, const montegrad::CompileOptions& options) const;

  std::string name;
  std::uint64_t samples = 0;
  std::vector<montegrad::Param<montegrad::Real>> params;
  std::function<montegrad::Real(const std::vector<montegrad::Real>&)> cost;
  bool can_be_scored = true;
};

/// The first is the daily barrier, in its spot and volatility.
std::vector<JumpModel> jump_models();

/// A monthly barrier that is conditioned on surviving each step: with TruncatedNormal, or with an inverse CDF by hand.
Workload one_step_survival(bool by_hand);

}  // namespace bench
