#pragma once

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
  std::shared_ptr<const ResultLayout> layout;
  std::vector<Statistic> statistics;
  std::vector<std::string> warnings;
  std::uint64_t samples = 0;
};

}  // namespace montegrad::detail
