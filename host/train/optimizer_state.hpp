#pragma once

#include <map>

#include "host/statistics/estimate_state.hpp"
#include "kernels/optimiser.hpp"
#include "montegrad/train.hpp"

namespace montegrad::detail {

class OptimizerState {
 public:
  struct Moments {
    std::vector<double> first, second;
    int steps = 0;
  };

  /// Throws if a setting is bad.
  OptimizerState(const Method& method, std::vector<AnyParam> params);

  /// `direction` is 1 or -1. If it throws, the parameters are as they were, but the moments may not be.
  void step(const Gradient& gradient, double direction, double scale, int threads);

  /// Their places among the layout's parameters.
  std::vector<std::size_t> moving(const ResultLayout& layout) const;
  /// For a parameter's step number `steps`, counted from 1.
  kernels::StepRule rule(int steps, double direction, double scale) const;

  std::map<std::shared_ptr<InputState>, Moments> moments;
  double clip_norm = 0, weight_decay = 0;  // as in TrainOptions

 private:
  double clipping(const Gradient& gradient) const;
  /// Memory for a parameter's next values. It is that of earlier ones if nothing reads those any more.
  std::shared_ptr<std::vector<double>> room_for(const InputState& param);

  Method method_;
  std::vector<AnyParam> params_;
  std::map<const InputState*, std::array<std::shared_ptr<std::vector<double>>, 2>> made_;
};

kernels::Coordinate coordinate_of(const Bounds& bounds);

}  // namespace montegrad::detail
