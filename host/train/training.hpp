#pragma once

#include <deque>

#include "host/train/optimizer_state.hpp"
#include "host/train/steps.hpp"

namespace montegrad::detail {

/// The training loop, and all that it carries from one step to the next.
class Training {
 public:
  /// One that `lasts` beyond a call copies its options, and keeps the moments from before each step in case it fails.
  /// The other reads the caller's own options, whose callbacks may have state.
  Training(Team members, const TrainOptions& chosen, Goal goal, bool lasts);

  int steps_done() const { return static_cast<int>(history.values.size()); }
  bool is_done() const { return steps_done() >= options.steps || has_lost_patience(); }
  void run_until(int last);
  /// Call it once the history has been replaced.
  void resume();

  const ResultLayout& layout() const;
  /// Null unless the baseline is a moving average.
  std::shared_ptr<AverageState> average() const;
  int average_size() const;
  /// The elements of one of the logged outputs.
  int logged_size(std::size_t number) const;
  /// Throws inside one of its own callbacks.
  void require_idle(const char* call) const;

  const Team team;
  const std::unique_ptr<const TrainOptions> own_options;
  const TrainOptions& options;
  OptimizerState optimizer;
  History history;
  std::vector<std::vector<double>> logs;  // for each of options.logged

 private:
  double scale_of(int step);
  void begin_on_gpu(int last);
  Estimate take_step();
  void note(Statistic value);
  bool has_lost_patience() const;
  Statistic with_error_from_neighbours(double mean) const;

  double direction_;
  bool is_running_ = false;
  std::uint64_t seed_;         // of the last step
  std::deque<double> scales_;  // of the next steps
  std::exception_ptr schedule_failure_;
  decltype(optimizer.moments) moments_before_;
};

}  // namespace montegrad::detail
