#pragma once

#include "host/composite/composite.hpp"

namespace montegrad::composite {

/// What a run learnt beside its table.
struct Findings {
  std::vector<std::string> warnings;
  bool has_bent_coins = false;  // see allow_for_crossings
  bool has_derived_errors = true;
};

/// Gives a finished table its errors, and the warnings about them.
Estimate judge(detail::Composite& composite, const RunOptions& options, const Snapshots& inputs,
               const std::shared_ptr<detail::ResultTable>& table, Findings findings);

}  // namespace montegrad::composite
