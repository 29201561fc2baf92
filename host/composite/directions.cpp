#include "host/composite/directions.hpp"

namespace montegrad::composite {

void Direction::set_steps(const Survey& survey, Snapshots& inputs) const {
  for (std::size_t input = 0; input < survey.first_component.size(); ++input) {
    if (survey.first_component[input] == none) continue;
    Snapshot& step = inputs[survey.step_input[input]];
    if (axis == none && survey.along_input[input] != none) {
      step = inputs[survey.along_input[input]];
      continue;
    }
    std::vector<double> values(step->size());
    const int element = axis - survey.row_in_hessian[input];
    if (axis != none && survey.row_in_hessian[input] != none && element >= 0 && element < std::ssize(values))
      values[element] = 1;
    step = snapshot_of(std::move(values));
  }
}

std::vector<std::pair<int, double>> Direction::by_component(const Survey& survey, const Snapshots& inputs) {
  std::vector<std::pair<int, double>> step;
  for (std::size_t input = 0; input < survey.first_component.size(); ++input) {
    if (survey.first_component[input] == none) continue;
    for (int component = survey.first_component[input]; const double amount : *inputs[survey.step_input[input]]) {
      if (amount != 0) step.emplace_back(component, amount);
      ++component;
    }
  }
  return step;
}

}  // namespace montegrad::composite
