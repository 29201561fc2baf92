// Importance sampling. docs/outputs.md has the method, and CompileOptions::shift_normals a proposal that needs no work.
#pragma once

#include <concepts>
#include <functional>

#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {
namespace detail {

/// `is_missed(k)` says whether only the target can have outcome k.
void add_log_weight(Real log_weight, const StateRefs& value, const Support& target, const Support& proposal,
                    const std::function<Bool(Int)>& is_missed, Place place);

}  // namespace detail

namespace importance {

/// A draw from `proposal` that stands for one from `target`: the costs and outputs that follow are multiplied by the
/// ratio of their densities. Parameters may be in both. The proposal's support must hold the target's.
template <Distribution Target, Distribution Proposal>
auto sample(const Target& target, const Proposal& proposal, const DrawOptions& options = {},
            Place place = Place::current()) {
  auto drawn = montegrad::sample_with_log_prob(proposal, options, place);
  using Value = decltype(drawn.value);
  std::function<Bool(Int)> is_missed;
  if constexpr (std::convertible_to<Int, Value>) {
    is_missed = [&](Int k) {
      const Real impossible = -std::numeric_limits<double>::infinity();
      return target.log_prob(Value(k)) > impossible && !(proposal.log_prob(Value(k)) > impossible);
    };
  }
  detail::add_log_weight(target.log_prob(drawn.value) - drawn.log_prob, detail::StateRefs(drawn.value),
                         target.support(), proposal.support(), is_missed, place);
  return drawn.value;
}

}  // namespace importance
}  // namespace MONTEGRAD_API montegrad
