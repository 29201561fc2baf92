#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "montegrad/program.hpp"

namespace MONTEGRAD_API montegrad {

struct Sgd {
  double learning_rate = 0.01;
  double momentum = 0;
};

struct Adam {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

using Method = std::variant<Adam, Sgd>;

/// Takes one step at a time, for training loops of your own. A parameter with Bounds moves in the log, or the logit,
/// of its value. A critic always descends on its own error. A step that throws changes nothing.
class Optimizer {
 public:
  /// It moves `params` or, if there are none, every parameter of the estimates that it is given.
  explicit Optimizer(Method method = Adam{}, std::vector<AnyParam> params = {});
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  ~Optimizer();

  /// `scale` multiplies the learning rate.
  void descend(const Estimate& estimate, double scale = 1);
  void ascend(const Estimate& estimate, double scale = 1);

 private:
  std::unique_ptr<detail::OptimizerState> state_;
};

/// What multiplies the learning rate, given the fraction of the steps that is done.
using Schedule = std::function<double(double)>;

/// From 1 down to `last`.
Schedule cosine_decay(double last = 0);
Schedule exponential_decay(double last);

struct TrainOptions {
  Method method = Adam{};
  int steps = 1000;
  /// For each step. Every step has fresh noise.
  std::uint64_t samples = 256;
  /// Two calls of `minimize` with one seed replay the same noise. To train in parts, use a Trainer.
  std::uint64_t seed = 0;
  int threads = 0;
  Schedule schedule{};
  /// As for Optimizer.
  std::vector<AnyParam> params{};
  /// Called after each step, numbered from 0, with the estimate that it used. Return false to stop.
  std::function<bool(int, const Estimate&)> on_step{};
  /// If positive, a longer gradient is shortened to this Euclidean length.
  double clip_norm = 0;
  /// Each step also takes this times its learning rate off each unbounded parameter, in proportion, as AdamW does.
  double weight_decay = 0;
  /// If positive, training stops when the objective's mean over this many steps is no better than over those before.
  int patience = 0;
  /// How much better that must be.
  double least_gain = 0;
  /// The outputs whose value at each step a Trainer keeps.
  std::vector<Output> logged{};
};

struct History {
  /// The objective before each step.
  std::vector<Statistic> values;
  /// Those of the last step.
  std::vector<std::string> warnings;
};

/// Any source of estimates, such as a call to ExternalProgram::estimate.
using Objective = std::function<Estimate(const RunOptions&)>;

/// These leave the parameters at their trained values. If a step throws, they keep those from before it.
History minimize(const Program& program, const TrainOptions& options = {});
History maximize(const Program& program, const TrainOptions& options = {});
History minimize(const Objective& objective, const TrainOptions& options = {});
History maximize(const Objective& objective, const TrainOptions& options = {});

}  // namespace MONTEGRAD_API montegrad
