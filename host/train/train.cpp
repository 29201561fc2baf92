#include "montegrad/train.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <ranges>

#include "host/programs/seeds.hpp"
#include "host/programs/steps.hpp"
#include "host/train/on_gpu.hpp"
#include "host/train/steps.hpp"

namespace montegrad {
namespace {

using detail::UseGradient;

class Training {
 public:
  Training(const TrainOptions& options, double direction)
      : options_(options),
        direction_(direction),
        optimizer_(options.method, options.params),
        run_{.samples = options.samples, .seed = options.seed, .threads = options.threads} {
    if (options.steps < 0)
      throw Error(fmt::format("steps is {}; it must not be negative. Set it in the options.", options.steps));
  }

  /// The schedule is asked once for each step, in order, and may have been asked ahead of time.
  double scale_of(int step) {
    if (!options_.schedule) return 1;
    if (step == std::ssize(scales_) && schedule_failure_) std::rethrow_exception(schedule_failure_);
    if (step == std::ssize(scales_)) scales_.push_back(options_.schedule(static_cast<double>(step) / options_.steps));
    return scales_[step];
  }

  int steps_done() const { return static_cast<int>(history_.values.size()); }

  void begin_on_gpu(const Program& program) {
    const auto scale_ahead = [&](int step) -> std::optional<double> {
      try {
        const double scale = scale_of(step);
        return scale >= 0 && std::isfinite(scale) ? std::optional(scale) : std::nullopt;
      } catch (...) {
        schedule_failure_ = std::current_exception();
        return std::nullopt;
      }
    };
    const bool shares_minibatch = detail::Access::engines(program)->main().build().schedule->symbols().has_minibatch();
    for (const Statistic& value : take_steps_on_gpu(program, options_, direction_, scale_ahead, optimizer_)) {
      run_.seed = detail::next_seed(run_.seed);
      history_.values.push_back(shares_minibatch ? with_error_from_neighbours(value.mean) : value);
    }
  }

  History finish(const detail::StepSource& source) {
    for (int step = steps_done(); step < options_.steps; ++step) {
      const Estimate estimate = take_step(source, step);
      history_.values.push_back(estimate.value());
      const bool goes_on = !options_.on_step || options_.on_step(step, estimate);
      if (goes_on && step + 1 < options_.steps) continue;
      history_.warnings = estimate.warnings();
      break;
    }
    return std::move(history_);
  }

 private:
  Estimate take_step(const detail::StepSource& source, int step) try {
    run_.seed = detail::next_seed(run_.seed);
    const auto move = [&](const detail::Gradient& gradient) {
      optimizer_.step(gradient, direction_, scale_of(step), options_.threads);
    };
    Estimate estimate = detail::within_memory([&] { return source(run_, std::cref(move)); });
    if (!detail::Access::state(estimate)->shares_minibatch) return estimate;
    const auto state = std::make_shared<detail::EstimateState>(*detail::Access::state(estimate));
    state->statistics[0] = with_error_from_neighbours(state->statistics[0].mean);
    return detail::Access::make<Estimate>(state);
  } catch (const Error& error) {
    throw Error(fmt::format("Training step {} (seed {}) failed, and left the parameters as they were. {}{}", step,
                            run_.seed, error.what(),
                            step == 0 ? "" : " If the parameters have run off, lower the learning rate."));
  }

  /// One minibatch cannot show its own noise, but half the mean square of the changes from step to step does. Progress
  /// in those steps only adds to it.
  Statistic with_error_from_neighbours(double mean) const {
    const int changes = std::min(steps_done(), 24);
    double squares = 0;
    for (double later = mean; const Statistic& value : std::span(history_.values).last(changes) | std::views::reverse)
      squares += std::pow(std::exchange(later, value.mean) - value.mean, 2);
    if (changes == 0) return {mean, std::numeric_limits<double>::quiet_NaN(), 0};
    return {mean, std::sqrt(squares / (2 * changes)), 2.0 * changes * changes / (3 * changes - 1)};
  }

  const TrainOptions& options_;
  double direction_;
  detail::OptimizerState optimizer_;
  RunOptions run_;
  History history_;
  std::vector<double> scales_;
  std::exception_ptr schedule_failure_;
};

History train_on(const Objective& objective, const TrainOptions& options, double direction) {
  return Training(options, direction).finish([&](const RunOptions& run, const UseGradient& use) {
    const Estimate estimate = objective(run);
    detail::use_gradient_of(estimate, use);
    return estimate;
  });
}

History train_on(const Program& given, const TrainOptions& options, double direction) {
  const Program program = given;  // NOLINT(performance-unnecessary-copy-initialization): a callback may replace it
  Training training(options, direction);
  training.begin_on_gpu(program);
  return training.finish([&](const RunOptions& run, const UseGradient& use) {
    training.scale_of(training.steps_done());  // it may run the program too, so it is asked before the step holds that
    return detail::run_step(program, run, use);
  });
}

}  // namespace

History detail::train(const StepSource& source, const TrainOptions& options, double direction) {
  return Training(options, direction).finish(source);
}

Schedule cosine_decay(double last) {
  return [last](double done) { return last + (1 - last) * (1 + std::cos(std::numbers::pi * done)) / 2; };
}

Schedule exponential_decay(double last) {
  if (!(last > 0))
    throw Error(fmt::format("exponential_decay: last is {}; it must be positive. cosine_decay can reach 0.", last));
  return [last](double done) { return std::pow(last, done); };
}

History minimize(const Objective& objective, const TrainOptions& options) { return train_on(objective, options, -1); }
History maximize(const Objective& objective, const TrainOptions& options) { return train_on(objective, options, 1); }
History minimize(const Program& program, const TrainOptions& options) { return train_on(program, options, -1); }
History maximize(const Program& program, const TrainOptions& options) { return train_on(program, options, 1); }

}  // namespace montegrad
