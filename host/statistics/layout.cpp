#include <fmt/core.h>

#include <algorithm>

#include "host/ir/limits.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad::detail {
namespace {

/// `list` is in the order of `first`.
std::string element_in(const std::vector<ResultLayout::Parameter>& list, int place) {
  const auto& owner = *std::prev(std::ranges::upper_bound(list, place, {}, &ResultLayout::Parameter::first));
  return owner.state->element_name(place - owner.first);
}

}  // namespace

std::string ResultLayout::Recorded::element_name(int k) const {
  return is_vector ? fmt::format("{}[{}]", state->name, k) : state->name;
}

void ResultLayout::add(Parameter parameter) {
  const InputState& input = *parameter.state;
  if (std::int64_t{components} + input.size > ir::limits::gradient_components) {
    throw Error(
        fmt::format("{}: with {} the model has more than {} parameter elements, which is the limit. Make some Data.",
                    input.place.text(), input.name, ir::limits::gradient_components));
  }
  parameter.first = std::exchange(components, components + input.size);
  parameters.push_back(std::move(parameter));
}

std::vector<std::string> ResultLayout::namesakes() const {
  std::vector<std::string> warnings;
  std::map<std::string_view, Place> by_name;
  for (const auto& [input, first, is_critic] : parameters) {
    const auto [namesake, is_new] = by_name.try_emplace(input->name, input->place);
    if (is_new) continue;
    const std::string warning = fmt::format(
        "{}: this parameter and the one at {} are both named {}, so messages and tables cannot tell them "
        "apart. Rename one, or pass a copy if they are meant to be the same.",
        input->place.text(), namesake->second.text(), input->name);
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  return warnings;
}

const ResultLayout::Parameter& ResultLayout::find(const InputState& param) const {
  const auto found = std::ranges::find(parameters, &param, [](const Parameter& p) { return p.state.get(); });
  if (found != parameters.end()) return *found;
  throw Error(
      fmt::format("{}: parameter {} is not one of this program's; a gradient exists only for a Param that the model "
                  "read. Pass that same Param, or a copy of it.",
                  param.place.text(), param.name));
}

std::string ResultLayout::describe(int component) const {
  if (component == 0) return "the value";
  if (parameters.back().state->is_hidden) return "a derivative";
  if (component < components) return "the gradient in " + element_in(parameters, component);
  if (component >= first_product())
    return "the Hessian-vector product in " + element_in(parameters, component - first_product() + 1);
  return fmt::format("the Hessian in {} and {}", element_in(in_hessian, (component - components) / hessian_size),
                     element_in(in_hessian, (component - components) % hessian_size));
}

}  // namespace montegrad::detail
