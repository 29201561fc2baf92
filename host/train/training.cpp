#include "host/train/training.hpp"

#include <fmt/core.h>

#include <cmath>
#include <ranges>

#include "host/common/heartbeat.hpp"
#include "host/composite/composite.hpp"
#include "host/programs/seeds.hpp"
#include "host/programs/steps.hpp"
#include "host/train/on_gpu.hpp"

namespace montegrad::detail {

namespace {

const Program& program_of(const Team& team) {
  if (!team.program) throw std::logic_error("montegrad made a Trainer with no program");
  return *team.program;
}

}  // namespace

Team alone_with(const Program& program) {
  const auto step = [program](const RunOptions& run, const std::function<double()>& scale, const UseGradient& use) {
    scale();  // it may run the program too, so it is asked before the step holds that
    return run_step(program, run, use);
  };
  return {.step = step, .program = program};
}

Training::Training(Team members, const TrainOptions& chosen, Goal goal, bool lasts)
    : team(std::move(members)),
      own_options(lasts ? std::make_unique<TrainOptions>(chosen) : nullptr),
      options(lasts ? *own_options : chosen),
      optimizer(options.method, options.params),
      logs(options.logged.size()),
      direction_(goal == Goal::maximize ? 1 : -1),
      seed_(options.seed) {
  for (const auto& [name, value] : {std::pair<const char*, double>("steps", options.steps),
                                    {"clip_norm", options.clip_norm},
                                    {"weight_decay", options.weight_decay},
                                    {"patience", options.patience},
                                    {"least_gain", options.least_gain}}) {
    if (value >= 0 && std::isfinite(value)) continue;
    throw Error(fmt::format("{} is {}; it must not be {}. Set it in the options.", name, value,
                            value < 0 ? "negative" : "infinite or NaN"));
  }
  optimizer.clip_norm = options.clip_norm;
  optimizer.weight_decay = options.weight_decay;
}

const ResultLayout& Training::layout() const {
  const Program& program = program_of(team);
  const auto& composite = Access::composite(program);
  return composite ? composite->survey.layout : Access::engines(program)->main().reporter().layout();
}

std::shared_ptr<AverageState> Training::average() const { return Access::engines(program_of(team))->main().average(); }
int Training::average_size() const { return Access::engines(program_of(team))->main().model().baseline.averages; }

int Training::logged_size(std::size_t number) const {
  const auto& outputs = layout().outputs;
  const auto is_it = [&](const auto& output) { return output.state == Access::state(options.logged[number]); };
  if (const auto found = std::ranges::find_if(outputs, is_it); found != outputs.end()) return found->size;
  throw Error(fmt::format("Output {} is to be logged, but the model never recorded it. Call its record in the model.",
                          options.logged[number].name()));
}

void Training::require_idle(const char* call) const {
  if (!is_running_) return;
  throw Error(
      fmt::format("A Trainer's {} was called from one of its own callbacks. Return false from on_step first.", call));
}

void Training::resume() {
  scales_.clear();
  schedule_failure_ = nullptr;
  seed_ = options.seed;
  for (int step = 0; step < steps_done(); ++step) seed_ = next_seed(seed_);
}

/// The schedule is asked once for each step, in order, and may have been asked ahead of time.
double Training::scale_of(int step) {
  if (!options.schedule) return 1;
  const int ahead = step - steps_done();
  if (ahead == std::ssize(scales_)) {
    if (schedule_failure_) std::rethrow_exception(std::exchange(schedule_failure_, nullptr));
    scales_.push_back(options.schedule(static_cast<double>(step) / options.steps));
  }
  return scales_[ahead];
}

void Training::note(Statistic value) {
  seed_ = next_seed(seed_);
  history.values.push_back(value);
  if (!scales_.empty()) scales_.pop_front();
}

void Training::begin_on_gpu(int last) {
  const bool needs_host = options.on_step || options.clip_norm > 0 || options.weight_decay > 0 || options.patience > 0;
  if (!team.is_alone || !team.program || needs_host) return;
  const auto scale_ahead = [&, first = steps_done()](int ahead) -> std::optional<double> {
    try {
      const double scale = scale_of(first + ahead);
      return scale >= 0 && std::isfinite(scale) ? std::optional(scale) : std::nullopt;
    } catch (...) {
      schedule_failure_ = std::current_exception();
      return std::nullopt;
    }
  };
  const bool shares_minibatch = Access::engines(*team.program)->main().build().schedule->symbols().has_minibatch();
  const RunOptions run{.samples = options.samples, .seed = seed_, .threads = options.threads};
  const GpuHistory taken =
      take_steps_on_gpu(*team.program, run, last - steps_done(), direction_, scale_ahead, optimizer);
  for (const Statistic& value : taken.values) note(shares_minibatch ? with_error_from_neighbours(value.mean) : value);
  if (taken.interruption) std::rethrow_exception(taken.interruption);
}

void Training::run_until(int last) {
  require_idle("run");
  is_running_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> running(&is_running_, [](bool* flag) { *flag = false; });
  begin_on_gpu(std::min(last, options.steps));
  while (steps_done() < last && !is_done()) {
    const Estimate estimate = take_step();
    note(estimate.value());
    Heartbeat::count(0, 1);
    for (std::size_t k = 0; k < logs.size(); ++k) {
      const Output& output = options.logged[k];
      for (int i = 0; i < estimate.output_size(output); ++i) logs[k].push_back(estimate.output(output, i).value().mean);
    }
    const bool goes_on = !options.on_step || options.on_step(steps_done() - 1, estimate);
    if (goes_on && steps_done() < last && !is_done()) continue;
    history.warnings = estimate.warnings();
    break;
  }
}

Estimate Training::take_step() {
  const int step = steps_done();
  const RunOptions run{.samples = options.samples, .seed = next_seed(seed_), .threads = options.threads};
  const auto scale = [&] { return scale_of(step); };
  const auto move = [&](const Gradient& gradient) { optimizer.step(gradient, direction_, scale(), options.threads); };
  if (own_options) moments_before_ = optimizer.moments;
  try {
    Estimate estimate = within_memory([&] { return team.step(run, std::cref(scale), std::cref(move)); });
    if (!Access::state(estimate)->shares_minibatch) return estimate;
    const auto state = std::make_shared<EstimateState>(*Access::state(estimate));
    state->statistics[0] = with_error_from_neighbours(state->statistics[0].mean);
    return Access::make<Estimate>(state);
  } catch (const Error& error) {
    optimizer.moments.swap(moments_before_);
    throw Error(fmt::format("Training step {} (seed {}) failed, and left the parameters as they were. {}{}", step,
                            run.seed, error.what(),
                            step == 0 ? "" : " If the parameters have run off, lower the learning rate."));
  }
}

bool Training::has_lost_patience() const {
  const int window = options.patience, done = steps_done();
  if (window == 0 || done % window != 0 || done / window < 2) return false;
  double gain = 0;
  for (int k = done - window; k < done; ++k) gain += history.values[k].mean - history.values[k - window].mean;
  return direction_ * gain / window <= options.least_gain;
}

/// One minibatch cannot show its own noise, but half the mean square of the changes from step to step does. Progress
/// in those steps only adds to it.
Statistic Training::with_error_from_neighbours(double mean) const {
  const int changes = std::min(steps_done(), 24);
  double squares = 0;
  for (double later = mean; const Statistic& value : std::span(history.values).last(changes) | std::views::reverse)
    squares += std::pow(std::exchange(later, value.mean) - value.mean, 2);
  if (changes == 0) return {mean, std::numeric_limits<double>::quiet_NaN(), 0};
  return {mean, std::sqrt(squares / (2 * changes)), 2.0 * changes * changes / (3 * changes - 1)};
}

}  // namespace montegrad::detail
