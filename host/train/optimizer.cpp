#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "host/backends/cpu/threads.hpp"
#include "host/common/access.hpp"
#include "host/train/optimizer_state.hpp"
#include "kernels/simd/optimiser.hpp"

namespace montegrad {
namespace {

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

bool take_steps(const kernels::StepRule& rule, const Bounds& bounds, const kernels::simd::Stepping& arrays,
                std::ptrdiff_t size, int threads) {
  constexpr std::ptrdiff_t per_thread = 4096;
  const kernels::Coordinate coordinate = detail::coordinate_of(bounds);
  if (size < 2 * per_thread) return kernels::simd::take_steps(rule, coordinate, arrays, 0, size);
  const int parts = static_cast<int>(
      std::min<std::ptrdiff_t>({size / per_thread, threads > 0 ? threads : cpu::default_threads(), cpu::max_threads}));
  std::atomic<bool> is_good = true;
  cpu::on_threads_each(parts, [&](int k) {
    if (!kernels::simd::take_steps(rule, coordinate, arrays, size * k / parts, size * (k + 1) / parts)) is_good = false;
  });
  return is_good;
}

void step_or_change_nothing(detail::OptimizerState* held, const Estimate& estimate, double direction, double scale) {
  if (held == nullptr) {
    throw Error("An Optimizer was used after it was moved from; its state went with the move. Use the new one.");
  }
  detail::OptimizerState& state = *held;
  auto before = state.moments;
  try {
    detail::use_gradient_of(estimate,
                            [&](const detail::Gradient& gradient) { state.step(gradient, direction, scale, 1); });
  } catch (...) {
    state.moments = std::move(before);
    throw;
  }
}

}  // namespace

namespace detail {

kernels::Coordinate coordinate_of(const Bounds& bounds) {
  return {bounds.low, bounds.high, std::nextafter(bounds.low, bounds.high), std::nextafter(bounds.high, bounds.low)};
}

OptimizerState::OptimizerState(const Method& method, std::vector<AnyParam> params)
    : method_(method), params_(std::move(params)) {
  require_positive("learning_rate", learning_rate(method));
  std::visit([](const auto& m) { validate(m); }, method);
}

std::vector<std::size_t> OptimizerState::moving(const ResultLayout& layout) const {
  if (layout.value_only)
    throw Error("A program that is value_only was trained; it has no gradient. Turn that option off.");
  std::vector<std::size_t> places(params_.empty() ? layout.parameters.size() : params_.size());
  for (std::size_t k = 0; k < places.size(); ++k)
    places[k] = params_.empty() ? k : &layout.find(*Access::state(params_[k])) - layout.parameters.data();
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

kernels::StepRule OptimizerState::rule(int steps, double direction, double scale) const {
  require_setting(scale >= 0 && std::isfinite(scale), "schedule", scale, "finite and at least 0");
  const double rate = direction * scale * learning_rate(method_);
  const Adam* adam = std::get_if<Adam>(&method_);
  if (adam == nullptr) return {.beta1 = std::get<Sgd>(method_).momentum, .rate = rate};
  return {true,
          adam->beta1,
          adam->beta2,
          adam->epsilon,
          1 / (1 - std::pow(adam->beta1, steps)),
          1 / (1 - std::pow(adam->beta2, steps)),
          rate};
}

std::shared_ptr<std::vector<double>> OptimizerState::room_for(const InputState& param) {
  auto& made = made_[&param];
  std::swap(made[0], made[1]);
  if (made[0].use_count() != 1) made[0] = std::make_shared<std::vector<double>>(param.size);
  std::atomic_thread_fence(std::memory_order_acquire);  // its last reader may have been another thread
  return made[0];
}

double OptimizerState::clipping(const Gradient& gradient) const {
  double length = 0;
  for (const std::size_t place : moving(*gradient.layout)) {
    const auto [means, factor] = gradient.parts[place];
    const int size = means == nullptr ? 0 : gradient.layout->parameters[place].state->size;
    double largest = std::numeric_limits<double>::min(), squares = 0;
    for (const double x : std::span(means, size)) largest = std::max(largest, std::abs(x));
    for (const double x : std::span(means, size)) squares += (x / largest) * (x / largest);
    length = std::hypot(length, factor * largest * std::sqrt(squares));
  }
  return length > clip_norm ? clip_norm / length : 1;
}

void OptimizerState::step(const Gradient& gradient, double direction, double scale, int threads) {
  static_cast<void>(rule(1, direction, scale));  // a bad scale is refused even if nothing moves
  const double shortening = clip_norm > 0 ? clipping(gradient) : 1,
               decay = weight_decay * scale * learning_rate(method_);
  // Nothing is stored until every new value is known to be good.
  std::vector<std::pair<InputState*, InputState::Snapshot>> updates;
  for (const std::size_t place : moving(*gradient.layout)) {
    const auto& [param, first, is_critic] = gradient.layout->parameters[place];
    const auto [means, factor] = gradient.parts[place];
    const std::vector<double> zeros(means == nullptr ? param->size : 0);
    Moments& m = moments[param];
    m.first.resize(param->size);
    m.second.resize(param->size);
    const InputState::Snapshot values = param->snapshot();
    const auto next = room_for(*param);
    updates.emplace_back(param.get(), next);
    const kernels::simd::Stepping arrays{values->data(),      means == nullptr ? zeros.data() : means,
                                         factor * shortening, m.first.data(),
                                         m.second.data(),     next->data()};
    if (take_steps(rule(++m.steps, is_critic ? -1 : direction, scale), param->bounds, arrays, param->size, threads)) {
      const bool decays = decay > 0 && std::isinf(param->bounds.low) && std::isinf(param->bounds.high);
      for (int k = 0; decays && k < param->size; ++k)
        (*next)[k] -= std::isfinite((*values)[k]) ? decay * (*values)[k] : 0;
      continue;
    }
    const std::size_t k = std::ranges::mismatch(*values, *next, kernels::is_good_step).in1 - values->begin();
    throw Error(
        fmt::format("A step would take {} from {} to {}; it must stay finite. No parameter was changed. Lower the "
                    "learning rate.",
                    param->element_name(k), (*values)[k], (*next)[k]));
  }
  for (auto& [param, next] : updates) param->store(std::move(next));
}

}  // namespace detail

Optimizer::Optimizer(Method method, std::vector<AnyParam> params)
    : state_(std::make_unique<detail::OptimizerState>(method, std::move(params))) {}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::descend(const Estimate& estimate, double scale) {
  step_or_change_nothing(state_.get(), estimate, -1, scale);
}
void Optimizer::ascend(const Estimate& estimate, double scale) {
  step_or_change_nothing(state_.get(), estimate, 1, scale);
}

}  // namespace montegrad
