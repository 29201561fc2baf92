// Program::estimate_until
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/composite/composite.hpp"
#include "host/programs/seeds.hpp"
#include "host/programs/steps.hpp"

namespace montegrad {
namespace {

void validate(const Target& target) {
  if (!(target.std_error >= 0 && target.relative_error >= 0 && target.std_error + target.relative_error > 0)) {
    throw Error(
        fmt::format("The target's std_error is {} and its relative_error {}; one must be positive, and neither "
                    "negative. Set the one you need.",
                    target.std_error, target.relative_error));
  }
  if (target.min_samples == 0 || target.min_samples > target.max_samples) {
    throw Error(
        fmt::format("The target's min_samples is {}; it must be from 1 to max_samples, which is {}. Lower it, or "
                    "raise the budget.",
                    target.min_samples, target.max_samples));
  }
}

std::vector<int> components_of(const Target& target, const detail::ResultLayout& layout) {
  std::vector<int> components(target.params.empty() ? layout.width() : 1);
  std::iota(components.begin(), components.end(), 0);
  for (const AnyParam& param : target.params) {
    const int first = layout.find(*detail::Access::state(param)).first;
    for (int k = 0; k < param.size(); ++k) components.push_back(first + k);
  }
  return components;
}

Estimate with_warning(const Estimate& estimate, std::string warning) {
  const auto state = std::make_shared<detail::EstimateState>(*detail::Access::state(estimate));
  state->warnings.push_back(std::move(warning));
  return detail::Access::make<Estimate>(state);
}

/// How an estimate stands against the target.
struct Standing {
  Standing(const Estimate& estimate, const Target& target, const std::vector<int>& components) {
    for (const Estimate& result : detail::all_results(estimate)) {
      const detail::EstimateState& state = *detail::Access::state(result);
      has_spread |= state.statistics[0].std_error > 0;
      for (const int k : components) {
        if (k >= std::ssize(state.statistics)) break;
        const Statistic& s = state.statistics[k];
        if (s.std_error <= std::max(target.std_error, target.relative_error * std::abs(s.mean))) continue;
        can_improve |= !(s.std_error <= state.rounding_floor(k));
        if (!std::exchange(is_precise, false)) continue;
        warning_of_rounding = fmt::format(
            "The error of {}{} is down to its rounding, {:.2g}, which is above the target. Raise the target, or use "
            "Precision::float64.",
            state.layout->describe(k), state.name.empty() ? "" : " of output " + state.name, state.rounding_floor(k));
      }
    }
  }

  bool is_precise = true, can_improve = false, has_spread = false;
  std::string warning_of_rounding;
};

/// A random component whose error is 0, if there is one.
std::string find_unseen(const Program& program, const detail::EstimateState& result, const std::vector<int>& components,
                        std::uint64_t samples) {
  if (detail::Access::composite(program)) return result.table->unseen;
  const std::vector<bool> random = detail::Access::engines(program)->for_run({samples}).reporter().random_components();
  const auto unseen =
      std::ranges::find_if(components, [&](int k) { return random[k] && result.statistics[k].std_error == 0; });
  return unseen == components.end() ? "" : result.layout->describe(*unseen);
}

}  // namespace

TargetResult Program::estimate_until(const Target& target) const {
  validate(target);
  const Program held = *this;  // a callback may replace or destroy this one
  const detail::Engine::Turn turn(engines_->main());
  const std::vector<int> components =
      components_of(target, composite_ ? composite_->survey.layout : engines_->main().reporter().layout());
  bool stopped = false;
  int doublings_on_zeros = 0;
  RunOptions options{.samples = target.min_samples, .seed = target.seed, .threads = target.threads};
  if (target.on_progress) options.on_progress = [&](const Progress& p) { return !(stopped = !target.on_progress(p)); };

  // Each count has its own seed: a moving average has seen the last one's samples.
  for (;; options.samples = options.samples > target.max_samples / 2 ? target.max_samples : 2 * options.samples) {
    const Estimate estimate = detail::estimate_in_turn(held, options);
    const Standing standing(estimate, target, components);
    if (!standing.is_precise && !standing.can_improve)
      return {with_warning(estimate, standing.warning_of_rounding), false};
    const bool is_last = options.samples == target.max_samples;
    if (stopped || (is_last && !standing.is_precise)) return {estimate, false};
    if (standing.is_precise) {
      const std::string unseen = find_unseen(held, *detail::Access::state(estimate), components, options.samples);
      if (unseen.empty()) return {estimate, true};
      // Such an element may be 0 for good, as a masked action's is, so it does not get the whole budget.
      constexpr int patience = 6;  // doublings
      if (standing.has_spread) ++doublings_on_zeros;
      if (is_last || doublings_on_zeros > patience) {
        return {
            with_warning(estimate,
                         fmt::format("Every error is within the target, but that of {} is exactly 0 though it is "
                                     "random, so the target does not count as met. Either it is constant, or a rare "
                                     "event was never drawn.",
                                     unseen)),
            false};
      }
    }
    options.seed = detail::next_seed(options.seed);
  }
}

}  // namespace montegrad
