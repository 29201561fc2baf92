#include "host/programs/steps.hpp"

#include <cmath>

#include "host/engine/doubts.hpp"
#include "host/programs/seeds.hpp"

namespace montegrad::detail {
namespace {

/// The value's mean, and then the gradient's.
std::vector<double> pooled_means(Engine& engine, const engine::Snapshots& inputs, const RunOptions& options) {
  const engine::Partition whole = engine.partition({options.samples, true});
  engine.start(whole, inputs, options);
  engine.run_share(whole.share(0, 1), options);
  const auto [state, gradient] = engine.finish_pooled(options.seed, false);
  std::vector<double> means(state.layout->components);
  means[0] = state.statistics[0].mean;
  for (std::size_t k = 0; k < gradient.parts.size(); ++k) {
    const auto& [values, scale] = gradient.parts[k];
    const ResultLayout::Parameter& param = state.layout->parameters[k];
    for (int i = 0; values != nullptr && i < param.state->size; ++i) means[param.first + i] = values[i] * scale;
  }
  return means;
}

/// All the samples of a step share its minibatch, so only other steps from the same point can show how it varies.
std::vector<Statistic> from_other_steps(Engine& engine, const engine::Snapshots& inputs, RunOptions options) {
  constexpr int steps = 16;
  std::vector<Statistic> statistics;
  std::vector<double> centre;
  for (int step = 1; step <= steps; ++step) {
    const std::vector<double> means = pooled_means(engine, inputs, options);
    options.seed = next_seed(~options.seed);  // which is not that of a later step
    statistics.resize(means.size());
    centre.resize(means.size());
    for (std::size_t k = 0; k < means.size(); ++k) {
      if (step == 1) statistics[k] = {means[k], 0, steps - 1};
      const double gap = means[k] - centre[k];
      centre[k] += gap / step;
      statistics[k].std_error += gap * (means[k] - centre[k]);
    }
  }
  for (Statistic& s : statistics) s.std_error = std::sqrt(s.std_error / (steps - 1));
  return statistics;
}

/// Runs a pooled step again, batch by batch. The means stay those that the step used.
EstimateState with_errors(Engine& engine, const engine::Snapshots& inputs, const RunOptions& options,
                          EstimateState step) {
  if (engine.build().schedule->symbols().has_minibatch()) {
    step.statistics = from_other_steps(engine, inputs, options);
    return step;
  }
  const engine::Partition whole = engine.partition({options.samples});
  engine.start(whole, inputs, options);
  EstimateState batched = engine.finish_state(engine.run_share(whole.share(0, 1), options), options.seed, false);
  step.statistics = std::move(batched.statistics);
  for (std::string& warning : batched.warnings) {
    if (std::ranges::count(step.warnings, warning) == 0) step.warnings.push_back(std::move(warning));
  }
  if (whole.batches() == 1) return step;
  const std::vector<double> means = pooled_means(engine, inputs, options);
  for (std::size_t k = 0; k < means.size(); ++k) step.statistics[k].mean = means[k];
  return step;
}

/// The search replays samples in the interpreter, and takes many times as long as a small step.
void defer_search_for_roots(const Program& program, Engine& engine, std::uint64_t seed, EstimateState& state) {
  state.deferred = std::make_shared<EstimateState::Deferred>();
  state.deferred->work = [engines = Access::engines(program), &engine, whole = engine.current(),
                          inputs = engine.inputs(), seed](EstimateState step) {
    engine::warn_of_tails({}, {}, engine.reporter().root_at_zero(whole, seed, &inputs), false, step.warnings);
    return step;
  };
}

}  // namespace

Estimate run_step(const Program& program, const RunOptions& options, const UseGradient& use) {
  Engines& engines = *Access::engines(program);
  const Engine::Turn turn(engines.main());
  if (Access::composite(program)) {
    const Estimate estimate = estimate_in_turn(program, options);
    use_gradient_of(estimate, use);
    return estimate;
  }
  Engine& engine = engines.for_run({options.samples, true});
  const engine::Partition whole = engine.partition({options.samples, true});
  engine.start(whole, engine.read_inputs(whole), options);
  engine.run_share(whole.share(0, 1), options);
  return finish_step(program, engine, options, use);
}

Estimate finish_step(const Program& program, Engine& engine, const RunOptions& options, const UseGradient& use) {
  if (!engine.current().is_pooled) {
    const auto state =
        std::make_shared<EstimateState>(engine.finish_state(engine.current().samples, options.seed, true, true));
    const auto estimate = Access::make<Estimate>(state);
    use_gradient_of(estimate, use);
    if (state->errors_may_warn) defer_search_for_roots(program, engine, options.seed, *state);
    return estimate;
  }
  auto [state, gradient] = engine.finish_pooled(options.seed, true);
  use(gradient);
  state.shares_minibatch = engine.build().schedule->symbols().has_minibatch();
  state.deferred = std::make_shared<EstimateState::Deferred>();
  state.deferred->work = [engines = Access::engines(program), &engine, inputs = engine.inputs(),
                          options](EstimateState step) {
    const Engine::Turn turn(engines->main());
    return within_memory([&] { return with_errors(engine, inputs, options, std::move(step)); });
  };
  return Access::make<Estimate>(std::make_shared<const EstimateState>(std::move(state)));
}

}  // namespace montegrad::detail
