#include "montegrad/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/common/access.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad {
namespace {

using detail::Access;
using detail::EstimateState;
using detail::ResultLayout;

void require_value(const EstimateState& state) {
  if (!state.statistics.empty()) return;
  throw Error(
      "The objective was asked of a model that has none: it only records outputs. Read those with output(), or return "
      "a cost from the model.");
}

const EstimateState& with_derivatives(const EstimateState& given) {
  require_value(given);
  const EstimateState& state = given.whole();
  if (!state.layout->value_only && std::ssize(state.statistics) == state.layout->width()) return state;
  throw Error(fmt::format("A derivative was asked of {}, which is value_only and has none. Turn that option off.",
                          state.layout->value_only ? "a program" : state.name));
}

int row_in_hessian(const ResultLayout& layout, const AnyParam& param) {
  const auto& state = Access::state(param);
  const auto found = std::ranges::find(layout.in_hessian, state, &ResultLayout::Parameter::state);
  if (found != layout.in_hessian.end()) return found->first;
  throw Error(fmt::format("{}: the program has no Hessian in parameter {}. Name it in CompileOptions::hessian.",
                          state->place.text(), state->name));
}

const ResultLayout::Recorded& recorded(const EstimateState& state, const Output& output) {
  const auto& wanted = Access::state(output);
  const auto found = std::ranges::find(state.layout->outputs, wanted, &ResultLayout::Recorded::state);
  if (found != state.layout->outputs.end()) return *found;
  throw Error(
      fmt::format("{}: output {} was never recorded by this estimate's model. Call its record() in the model, and pass "
                  "that same Output, or a copy of it.",
                  wanted->place.text(), wanted->name));
}

Estimate element_of(const EstimateState& run, const ResultLayout::Recorded& output, int element) {
  const int first = output.first + element * output.width;
  const auto statistics = std::span(run.table->statistics).subspan(first, output.width);
  return Access::make<Estimate>(
      std::make_shared<const EstimateState>(EstimateState{run.layout,
                                                          {statistics.begin(), statistics.end()},
                                                          run.warnings,
                                                          run.samples,
                                                          run.table,
                                                          first,
                                                          output.element_name(element),
                                                          run.unit_roundoff,
                                                          std::abs(statistics[0].mean),
                                                          run.gradient_roundings}));
}

}  // namespace

const char* detail::name_of(Estimator estimator) {
  return estimator == Estimator::pathwise ? "pathwise" : estimator == Estimator::score ? "score" : "enumerated";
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
  const EstimateState& state = with_derivatives(*Access::state(estimate));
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

Statistic Estimate::value() const {
  require_value(*state_);
  return state_->statistics[0];
}

Statistics Estimate::grad(const AnyParam& param) const {
  const EstimateState& state = with_derivatives(*state_);
  const auto& found = state.layout->find(*Access::state(param));
  return {{state_, &state.statistics[found.first]}, static_cast<std::size_t>(found.state->size)};
}

Statistics Estimate::hessian(const AnyParam& rows, const AnyParam& columns) const {
  const EstimateState& state = with_derivatives(*state_);
  const ResultLayout& layout = *state.layout;
  const int first_row = row_in_hessian(layout, rows), first_column = row_in_hessian(layout, columns);
  const auto block = std::make_shared<std::vector<Statistic>>();
  for (int row = first_row; row < first_row + rows.size(); ++row) {
    const auto first = state.statistics.begin() + (layout.components + row * layout.hessian_size + first_column);
    block->insert(block->end(), first, first + columns.size());
  }
  return {{block, block->data()}, block->size()};
}

Statistics Estimate::hessian_product(const AnyParam& param) const {
  const EstimateState& state = with_derivatives(*state_);
  if (!state.layout->has_product) {
    throw Error(
        "A Hessian-vector product was asked of a program that has no vector for it. Give one in "
        "CompileOptions::hessian_along.");
  }
  const int first = state.layout->first_product() + state.layout->find(*Access::state(param)).first - 1;
  return {{state_, &state.statistics[first]}, static_cast<std::size_t>(param.size())};
}

Estimate Estimate::output(const Output& output) const {
  const ResultLayout::Recorded& found = recorded(*state_, output);
  if (found.size == 1) return element_of(*state_, found, 0);
  throw Error(fmt::format("Output {} has {} elements, and none was named. Pass an index, as in output({}, 0).",
                          output.name(), found.size, output.name()));
}

Estimate Estimate::output(const Output& output, int element) const {
  const ResultLayout::Recorded& found = recorded(*state_, output);
  if (element >= 0 && element < found.size) return element_of(*state_, found, element);
  throw Error(fmt::format("The index of an element of output {} is {}; it must be from 0 to {}. Check output_size.",
                          output.name(), element, found.size - 1));
}

int Estimate::output_size(const Output& output) const { return recorded(*state_, output).size; }

double Estimate::bias() const {
  require_value(*state_);
  if (!state_->table) return 0;
  const auto found = state_->table->bias.find(state_->first_column);
  return found == state_->table->bias.end() ? 0 : found->second;
}

std::vector<Estimate> detail::all_results(const Estimate& estimate) {
  const EstimateState& state = *Access::state(estimate);
  std::vector<Estimate> results;
  if (!state.statistics.empty()) results.push_back(estimate);
  if (!state.name.empty()) return results;
  for (const ResultLayout::Recorded& output : state.layout->outputs) {
    for (int k = 0; k < output.size; ++k) results.push_back(element_of(state, output, k));
  }
  return results;
}

std::vector<std::string> Estimate::warnings() const {
  return (state_->errors_may_warn ? state_->whole() : *state_).warnings;
}
std::uint64_t Estimate::samples() const { return state_->samples; }
Device Estimate::device() const { return state_->layout->device; }
std::string Estimate::device_name() const { return state_->layout->device_name; }

}  // namespace montegrad
