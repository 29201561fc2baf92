// The derivative of each elementwise operation. Its Jacobian is diagonal, so one rule serves both modes.
#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// One elementwise operation, or a mark, as it stands in the graph being built.
struct Application {
  Op op = Op::add;
  std::vector<Id> x;             // operands
  Id y = none;                   // result
  bool first_wins_ties = false;  // unless they are halved
};

Application application_of(const Graph& graph, Id id, const std::vector<Id>& now, const Flags& active);

/// `d` times the derivative of the result in operand `k`. If `guarded`, it is exactly zero
/// wherever `d` is, even if that derivative is infinite or NaN.
Id chain(Builder& b, const Application& f, std::size_t k, Id d, bool guarded);

/// `d * factor`, with the same guard.
Id scale(Builder& b, Id d, Id factor, bool guarded);

}  // namespace montegrad::passes
