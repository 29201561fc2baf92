#pragma once

#include "host/composite/part.hpp"

namespace montegrad::composite {

/// What a pass of the second order multiplies the Hessian by: one of its own axes, or the user's vector.
struct Direction {
  /// Fills in the step of each of the user's parameters.
  void set_steps(const Survey& survey, Snapshots& inputs) const;
  /// Once they are set: each element of the step that is not 0, with the component of the gradient that it is for.
  static std::vector<std::pair<int, double>> by_component(const Survey& survey, const Snapshots& inputs);

  /// Calls `visit(component, share)` for each place in a result that this element of the product is added to. The
  /// Hessian is the mean of its rows and its columns.
  template <class Visit>
  void for_each_component(const Survey& survey, int input, int element, Visit visit) const {
    const detail::ResultLayout& layout = survey.layout;
    if (axis == none) return visit(layout.first_product() + survey.first_component[input] - 1 + element, 1.0);
    if (survey.row_in_hessian[input] == none) return;
    const int other = survey.row_in_hessian[input] + element;
    visit(layout.components + axis * layout.hessian_size + other, 0.5);
    visit(layout.components + other * layout.hessian_size + axis, 0.5);
  }

  int axis = none;
};

struct SecondOrder {
  Part part;
  std::vector<Direction> directions;
};

}  // namespace montegrad::composite
