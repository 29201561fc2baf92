#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "host/trace/input_state.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::detail {

const char* name_of(Estimator estimator);

/// What the estimates of one program have in common. Component 0 is the value, and the gradients follow.
struct ResultLayout {
  struct Parameter {
    std::shared_ptr<InputState> state;
    int first = 0;  // component
    bool is_critic = false;
  };

  /// Throws if the model never read it.
  const Parameter& find(const InputState& param) const;
  /// "the value", or "the gradient in w[3]"
  std::string describe(int component) const;

  std::vector<Parameter> parameters;
  int components = 1;
  std::vector<DrawReport> draws;
  Device device = Device::cpu;
  std::string device_name;
};

struct EstimateState {
  /// With every statistic. If it is that of a pooled step, the first call works them out.
  const EstimateState& whole() const;

  std::shared_ptr<const ResultLayout> layout;
  std::vector<Statistic> statistics;
  std::vector<std::string> warnings;
  std::uint64_t samples = 0;

  /// The least error that a component has, unless every batch agrees.
  double rounding_floor(int component) const {
    return unit_roundoff *
           (component == 0 ? value_magnitude : gradient_roundings * std::abs(statistics[component].mean));
  }
  double unit_roundoff = 0, value_magnitude = 0, gradient_roundings = 1;

  /// A pooled step has only the value among its statistics.
  struct Deferred {
    std::mutex mutex;
    std::function<EstimateState(EstimateState)> work;
    std::unique_ptr<const EstimateState> whole;
  };
  std::shared_ptr<Deferred> deferred;
  bool errors_may_warn = false;
  bool shares_minibatch = false;  // whose noise the value's error then lacks
};

/// The means alone, which is all that an optimiser needs.
struct Gradient {
  /// They are the values times the scale, or zeros if there are none.
  struct Part {
    const double* values = nullptr;
    double scale = 1;
  };
  const ResultLayout* layout = nullptr;
  std::vector<Part> parts;  // for each of its parameters
};

/// The gradient lasts only for the call.
using UseGradient = std::function<void(const Gradient&)>;
void use_gradient_of(const Estimate& estimate, const UseGradient& use);

}  // namespace montegrad::detail
