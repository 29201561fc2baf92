#include "montegrad/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "host/common/access.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad {

const char* detail::name_of(Estimator estimator) {
  return estimator == Estimator::pathwise ? "pathwise" : estimator == Estimator::score ? "score" : "enumerated";
}

const detail::ResultLayout::Parameter& detail::ResultLayout::find(const InputState& param) const {
  const auto found = std::ranges::find(parameters, &param, [](const Parameter& p) { return p.state.get(); });
  if (found != parameters.end()) return *found;
  throw Error(
      fmt::format("{}: parameter {} is not one of this program's; a gradient exists only for a Param that the model "
                  "read. Pass that same Param, or a copy of it.",
                  param.place.text(), param.name));
}

std::string detail::ResultLayout::describe(int component) const {
  if (component == 0) return "the value";
  const Parameter& owner = *std::prev(std::ranges::upper_bound(parameters, component, {}, &Parameter::first));
  return "the gradient in " + owner.state->element_name(component - owner.first);
}

const detail::EstimateState& detail::EstimateState::whole() const {
  if (!deferred) return *this;
  const std::scoped_lock lock(deferred->mutex);
  if (!deferred->whole) {
    deferred->whole = std::make_unique<const EstimateState>(deferred->work({layout, statistics, warnings, samples}));
    deferred->work = nullptr;
  }
  return *deferred->whole;
}

void detail::use_gradient_of(const Estimate& estimate, const UseGradient& use) {
  const EstimateState& state = Access::state(estimate)->whole();
  std::vector<double> means(state.statistics.size());
  std::ranges::transform(state.statistics, means.begin(), &Statistic::mean);
  Gradient gradient{state.layout.get()};
  gradient.parts.reserve(state.layout->parameters.size());
  for (const ResultLayout::Parameter& param : state.layout->parameters) gradient.parts.push_back({&means[param.first]});
  use(gradient);
}

const Statistic& Statistics::operator[](std::size_t i) const {
  if (i < size_) return begin()[i];
  throw Error(fmt::format("The index of a gradient component is {}; it must be below {}. Check the parameter's size.",
                          i, size_));
}

Statistic Estimate::value() const { return state_->statistics[0]; }

Statistics Estimate::grad(const AnyParam& param) const {
  const auto& found = state_->layout->find(*detail::Access::state(param));
  return {{state_, &state_->whole().statistics[found.first]}, static_cast<std::size_t>(found.state->size)};
}

std::vector<std::string> Estimate::warnings() const {
  return (state_->errors_may_warn ? state_->whole() : *state_).warnings;
}
std::uint64_t Estimate::samples() const { return state_->samples; }
Device Estimate::device() const { return state_->layout->device; }
std::string Estimate::device_name() const { return state_->layout->device_name; }

std::ostream& operator<<(std::ostream& out, const Statistic& statistic) {
  return out << fmt::format("{:.6g} +- {:.2g}", statistic.mean, statistic.std_error);
}

std::ostream& operator<<(std::ostream& out, const DrawReport& draw) {
  return out << fmt::format("{} at {}: {} ({})", draw.distribution, draw.place, detail::name_of(draw.estimator),
                            draw.reason);
}

std::ostream& operator<<(std::ostream& out, const Estimate& estimate) {
  constexpr int max_rows = 16;  // for each parameter, and for the draws
  const detail::EstimateState& state = detail::Access::state(estimate)->whole();
  const detail::ResultLayout& layout = *state.layout;
  std::vector<std::pair<std::string, const Statistic*>> rows{{"value", state.statistics.data()}};
  for (const auto& [param, first, is_critic] : layout.parameters) {
    for (int i = 0; i < std::min(param->size, max_rows); ++i)
      rows.emplace_back("d/d " + param->element_name(i), &state.statistics[first + i]);
    if (param->size > max_rows) rows.emplace_back(fmt::format("and {} more", param->size - max_rows), nullptr);
  }
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());

  out << fmt::format("{:{}} {:>13} {:>11}\n", "", width, "mean", "std error");
  for (const auto& [label, s] : rows) {
    out << (s == nullptr ? label : fmt::format("{:{}} {:>13.6g} {:>11.2g}", label, width, s->mean, s->std_error))
        << '\n';
  }
  out << fmt::format("{} samples on {}\n", state.samples, layout.device_name);
  const int draws = static_cast<int>(layout.draws.size());
  for (int i = 0; i < std::min(draws, max_rows); ++i) out << layout.draws[i] << '\n';
  if (draws > max_rows) out << fmt::format("and {} more draws\n", draws - max_rows);
  for (const std::string& warning : state.warnings) out << "warning: " << warning << '\n';
  return out;
}

}  // namespace montegrad
