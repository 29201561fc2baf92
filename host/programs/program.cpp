#include "montegrad/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/engine/engines.hpp"
#include "host/programs/seeds.hpp"

namespace montegrad {
namespace {

using detail::Access;
using detail::Engine;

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
  std::vector<int> components{0};
  const auto include = [&](const detail::ResultLayout::Parameter& param) {
    for (int k = 0; k < param.state->size; ++k) components.push_back(param.first + k);
  };
  if (target.params.empty()) std::ranges::for_each(layout.parameters, include);
  for (const AnyParam& param : target.params) include(layout.find(*Access::state(param)));
  return components;
}

Estimate with_warning(detail::EstimateState state, std::string warning) {
  state.warnings.push_back(std::move(warning));
  return Access::make<Estimate>(std::make_shared<detail::EstimateState>(std::move(state)));
}

Estimate with_warning_of_zero(const detail::EstimateState& state, int component) {
  return with_warning(
      state,
      fmt::format("Every error is within the target, but that of {} is exactly 0 though it is random, so the target "
                  "does not count as met. Either it is constant, or a rare event was never drawn.",
                  state.layout->describe(component)));
}

Estimate with_warning_of_rounding(const detail::EstimateState& state, int component) {
  return with_warning(state,
                      fmt::format("The error of {} is down to its rounding, {:.2g}, which is above the target. Raise "
                                  "the target, or use Precision::float64.",
                                  state.layout->describe(component), state.rounding_floor(component)));
}

}  // namespace

Program detail::compile(const std::function<void()>& model, const CompileOptions& options) {
  return within_memory(
      [&] { return Access::make<Program>(std::make_shared<Engines>(TracedModel(model, options), options)); });
}

Estimate Program::estimate(const RunOptions& options) const {
  const auto engines = engines_;  // a callback may replace or destroy this program
  const Engine::Turn turn(engines->main());
  return detail::within_memory([&] { return engines->for_run({options.samples}).estimate(options); });
}

TargetResult Program::estimate_until(const Target& target) const {
  validate(target);
  const auto engines = engines_;
  const Engine::Turn turn(engines->main());
  const std::vector<int> components = components_of(target, engines->main().reporter().layout());
  bool stopped = false;
  int doublings_on_zeros = 0;
  RunOptions options{.samples = target.min_samples, .seed = target.seed, .threads = target.threads};
  if (target.on_progress) options.on_progress = [&](const Progress& p) { return !(stopped = !target.on_progress(p)); };

  // Each count has its own seed: a moving average has seen the last one's samples.
  for (;; options.samples = options.samples > target.max_samples / 2 ? target.max_samples : 2 * options.samples) {
    Engine& engine = engines->for_run({options.samples});
    const Estimate estimate = detail::within_memory([&] { return engine.estimate(options); });
    const detail::EstimateState& result = *Access::state(estimate);
    const auto meets = [&](int k) {
      const Statistic& s = result.statistics[k];
      return s.std_error <= std::max(target.std_error, target.relative_error * std::abs(s.mean));
    };
    const bool is_precise = std::ranges::all_of(components, meets);
    const auto is_at_best = [&](int k) {
      return meets(k) || result.statistics[k].std_error <= result.rounding_floor(k);
    };
    if (!is_precise && std::ranges::all_of(components, is_at_best))
      return {with_warning_of_rounding(result, *std::ranges::find_if_not(components, meets)), false};
    const bool is_last = options.samples == target.max_samples;
    if (stopped || (is_last && !is_precise)) return {estimate, false};
    if (is_precise) {
      const std::vector<bool> random = engine.reporter().random_components();
      const auto unseen =
          std::ranges::find_if(components, [&](int k) { return random[k] && result.statistics[k].std_error == 0; });
      if (unseen == components.end()) return {estimate, true};
      // Such an element may be 0 for good, as a masked action's is, so it does not get the whole budget.
      constexpr int patience = 6;  // doublings
      if (result.statistics[0].std_error > 0) ++doublings_on_zeros;
      if (is_last || doublings_on_zeros > patience) return {with_warning_of_zero(result, *unseen), false};
    }
    options.seed = detail::next_seed(options.seed);
  }
}

const std::vector<DrawReport>& Program::draws() const { return engines_->main().model().draws; }

std::string Program::explain() const {
  std::ostringstream text;
  text << "Runs on " << engines_->main().build().executable->device_name() << ".\n";
  for (const std::string& note : engines_->notes) text << note << '\n';
  for (const DrawReport& draw : draws()) text << draw << '\n';
  for (const std::string& note : engines_->main().model().notes) text << note << '\n';
  if (const auto& advice = engines_->main().model().advice) {
    if (const std::string said = advice(); !said.empty()) text << said << '\n';
  }
  return text.str();
}

std::string Program::source() const { return engine::cuda_source(engines_->main().model()); }
Device Program::device() const { return engines_->main().build().device; }

bool gpu_available() try { return cuda::open_gpu(std::nullopt) != nullptr; } catch (const Error&) {
  return false;
}

}  // namespace montegrad
