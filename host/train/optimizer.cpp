#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "host/common/access.hpp"
#include "host/statistics/estimate_state.hpp"
#include "montegrad/train.hpp"

namespace montegrad {
namespace detail {

struct OptimizerState {
  struct Moments {
    std::vector<double> first, second;
    int steps = 0;
  };
  void step(const Estimate& estimate, double direction, double scale);

  Method method;
  std::vector<AnyParam> params;
  std::map<std::shared_ptr<InputState>, Moments> moments;
};

}  // namespace detail

namespace {

using Moments = detail::OptimizerState::Moments;

/// A bounded value, as a function of a coordinate that is free to take any value.
class Coordinate {
 public:
  explicit Coordinate(const Bounds& bounds)
      : low_(bounds.low), high_(bounds.high), has_low_(std::isfinite(low_)), has_high_(std::isfinite(high_)) {}

  /// The derivative of the value in the coordinate.
  double slope(double value) const {
    if (has_low_ && has_high_) return (value - low_) * (high_ - value) / (high_ - low_);
    return has_low_ ? value - low_ : has_high_ ? high_ - value : 1;
  }

  double moved(double value, double change) const {
    if (!has_low_ && !has_high_) return value + change;
    const double above = (value - low_) * std::exp(change);
    const double below = high_ - value;
    const double next = !has_high_  ? low_ + above
                        : !has_low_ ? high_ - below * std::exp(-change)
                                    : low_ + (high_ - low_) / (1 + below / above);
    return std::isfinite(next) ? std::clamp(next, std::nextafter(low_, high_), std::nextafter(high_, low_)) : next;
  }

 private:
  double low_, high_;
  bool has_low_, has_high_;
};

/// These turn gradients into steps of unit learning rate, in place.
void to_steps(const Sgd& sgd, std::vector<double>& gradient, Moments& m) {
  for (std::size_t k = 0; k < gradient.size(); ++k) gradient[k] = m.first[k] = sgd.momentum * m.first[k] + gradient[k];
}

void to_steps(const Adam adam, std::vector<double>& gradient, Moments& m) {
  const double first_scale = 1 / (1 - std::pow(adam.beta1, m.steps));
  const double second_scale = 1 / (1 - std::pow(adam.beta2, m.steps));
#pragma omp simd
  for (std::size_t k = 0; k < gradient.size(); ++k) {
    m.first[k] = adam.beta1 * m.first[k] + (1 - adam.beta1) * gradient[k];
    m.second[k] = adam.beta2 * m.second[k] + (1 - adam.beta2) * gradient[k] * gradient[k];
    gradient[k] = m.first[k] * first_scale / (std::sqrt(m.second[k] * second_scale) + adam.epsilon);
  }
}

void require_setting(bool holds, const char* name, double value, const char* rule) {
  if (!holds)
    throw Error(
        fmt::format("The optimiser's {} is {}; it must be {}. The defaults suit most models.", name, value, rule));
}

void require_fraction(const char* name, double value) {
  require_setting(value >= 0 && value < 1, name, value, "at least 0 and below 1");
}
void require_positive(const char* name, double value) {
  require_setting(value > 0 && std::isfinite(value), name, value, "positive and finite");
}

void validate(const Sgd& sgd) { require_fraction("momentum", sgd.momentum); }

void validate(const Adam& adam) {
  require_fraction("beta1", adam.beta1);
  require_fraction("beta2", adam.beta2);
  require_positive("epsilon", adam.epsilon);
}

double learning_rate(const Method& method) {
  return std::visit([](const auto& m) { return m.learning_rate; }, method);
}

}  // namespace

void detail::OptimizerState::step(const Estimate& estimate, double direction, double scale) {
  require_setting(scale >= 0 && std::isfinite(scale), "schedule", scale, "finite and at least 0");
  const EstimateState& result = *Access::state(estimate);
  std::vector<ResultLayout::Parameter> moving;
  moving.reserve(params.size());
  for (const AnyParam& param : params) moving.push_back(result.layout->find(*Access::state(param)));
  if (params.empty()) moving = result.layout->parameters;

  // Nothing is stored until every new value is known to be good.
  std::vector<std::pair<std::vector<double>, Moments>> updates;
  for (const auto& [param, first, is_critic] : moving) {
    auto& [values, next] = updates.emplace_back(*param->snapshot(), moments[param]);
    next.first.resize(values.size());
    next.second.resize(values.size());
    ++next.steps;
    const Coordinate coordinate(param->bounds);
    std::vector<double> steps(values.size());
    for (std::size_t k = 0; k < values.size(); ++k)
      steps[k] = result.statistics[first + k].mean * coordinate.slope(values[k]);
    std::visit([&, &state = next](const auto& m) { to_steps(m, steps, state); }, method);

    const double rate = (is_critic ? -1 : direction) * scale * learning_rate(method);
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double old = std::exchange(values[k], coordinate.moved(values[k], rate * steps[k]));
      if (std::isfinite(values[k]) || values[k] == old) continue;
      throw Error(
          fmt::format("A step would take {} from {} to {}; it must stay finite. No parameter was changed. Lower the "
                      "learning rate.",
                      param->element_name(k), old, values[k]));
    }
  }
  for (std::size_t k = 0; k < moving.size(); ++k) {
    moving[k].state->store(std::move(updates[k].first));
    moments[moving[k].state] = std::move(updates[k].second);
  }
}

Optimizer::Optimizer(Method method, std::vector<AnyParam> params)
    : state_(std::make_unique<detail::OptimizerState>(detail::OptimizerState{method, std::move(params), {}})) {
  require_positive("learning_rate", learning_rate(method));
  std::visit([](const auto& m) { validate(m); }, method);
}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::descend(const Estimate& estimate, double scale) { state_->step(estimate, -1, scale); }
void Optimizer::ascend(const Estimate& estimate, double scale) { state_->step(estimate, 1, scale); }

}  // namespace montegrad
