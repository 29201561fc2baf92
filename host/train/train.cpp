#include "montegrad/train.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "host/programs/seeds.hpp"

namespace montegrad {
namespace {

History train(const Objective& objective, const TrainOptions& options,
              void (Optimizer::*take_step)(const Estimate&, double)) {
  if (options.steps < 0)
    throw Error(fmt::format("steps is {}; it must not be negative. Set it in the options.", options.steps));
  Optimizer optimizer(options.method, options.params);
  History history;
  RunOptions run{.samples = options.samples, .seed = options.seed, .threads = options.threads};
  const auto run_step = [&](int step) {
    try {
      run.seed = detail::next_seed(run.seed);
      Estimate estimate = objective(run);
      (optimizer.*take_step)(estimate,
                             options.schedule ? options.schedule(static_cast<double>(step) / options.steps) : 1);
      return estimate;
    } catch (const Error& error) {
      throw Error(fmt::format("Training step {} (seed {}) failed, and left the parameters as they were. {}{}", step,
                              run.seed, error.what(),
                              step == 0 ? "" : " If the parameters have run off, lower the learning rate."));
    }
  };
  for (int step = 0; step < options.steps; ++step) {
    const Estimate estimate = run_step(step);
    history.values.push_back(estimate.value());
    history.warnings = estimate.warnings();
    if (options.on_step && !options.on_step(step, estimate)) break;
  }
  return history;
}

Objective objective_of(const Program& program) {
  return [&program](const RunOptions& run) { return program.estimate(run); };
}

}  // namespace

Schedule cosine_decay(double last) {
  return [last](double done) { return last + (1 - last) * (1 + std::cos(std::numbers::pi * done)) / 2; };
}

Schedule exponential_decay(double last) {
  if (!(last > 0))
    throw Error(fmt::format("exponential_decay: last is {}; it must be positive. cosine_decay can reach 0.", last));
  return [last](double done) { return std::pow(last, done); };
}

History minimize(const Objective& objective, const TrainOptions& options) {
  return train(objective, options, &Optimizer::descend);
}
History maximize(const Objective& objective, const TrainOptions& options) {
  return train(objective, options, &Optimizer::ascend);
}
History minimize(const Program& program, const TrainOptions& options) {
  return minimize(objective_of(program), options);
}
History maximize(const Program& program, const TrainOptions& options) {
  return maximize(objective_of(program), options);
}

}  // namespace montegrad
