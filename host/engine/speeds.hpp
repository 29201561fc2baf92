// Guesses at how long a run takes, by which its plan and its device are chosen. Those fix the rounding, so the guesses
// depend on the model and the run, and never on the machine.
#pragma once

#include "host/engine/build.hpp"

namespace montegrad::engine {

struct Run {
  std::uint64_t samples = 0;
  bool is_step = false;  // of training, which needs only the mean of the gradient

  bool operator==(const Run&) const = default;
};

class Speeds {
 public:
  /// Either plan's build will do. `columns` counts a batch's outputs.
  Speeds(const Build& build, int columns, Sampling sampling);

  double seconds(Plan plan, const Run& run, int cores) const;
  Plan better_plan(const Run& run) const;

 private:
  double as_lanes(double samples, double batches, int cores) const;

  Device device_;
  Sampling sampling_;
  int width_, columns_;
  bool may_pool_, is_too_long_;
  arrays::Demand samples_, batches_;
};

}  // namespace montegrad::engine
