#include "montegrad/train.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "host/train/training.hpp"

namespace montegrad {
namespace {

detail::Team alone_with(const Objective& objective) {
  return {[&](const RunOptions& run, const std::function<double()>& /*scale*/, const detail::UseGradient& use) {
    const Estimate estimate = objective(run);
    detail::use_gradient_of(estimate, use);
    return estimate;
  }};
}

}  // namespace

History detail::train(Team team, const TrainOptions& options, Goal goal) {
  if (!options.logged.empty())
    throw Error("The options name outputs to log, but only a Trainer keeps them. Use one, or read them in on_step.");
  Training training(std::move(team), options, goal, false);
  training.run_until(std::numeric_limits<int>::max());
  return std::move(training.history);
}

Schedule cosine_decay(double last) {
  return [last](double done) { return last + (1 - last) * (1 + std::cos(std::numbers::pi * done)) / 2; };
}

Schedule exponential_decay(double last) {
  if (!(last > 0))
    throw Error(fmt::format("exponential_decay: last is {}; it must be positive. cosine_decay can reach 0.", last));
  return [last](double done) { return std::pow(last, done); };
}

History minimize(const Objective& objective, const TrainOptions& options) {
  return detail::train(alone_with(objective), options, Goal::minimize);
}
History maximize(const Objective& objective, const TrainOptions& options) {
  return detail::train(alone_with(objective), options, Goal::maximize);
}
History minimize(const Program& program, const TrainOptions& options) {
  return detail::train(detail::alone_with(program), options, Goal::minimize);
}
History maximize(const Program& program, const TrainOptions& options) {
  return detail::train(detail::alone_with(program), options, Goal::maximize);
}

}  // namespace montegrad
