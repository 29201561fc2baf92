#pragma once

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

/// Adds a term to the objective, which is the model's return value plus every such term. Inside a loop it is
/// added at each step.
void add_cost(Real cost);

/// Names a control variate: a value whose expectation is `mean`, a function of parameters and data alone.
/// The library fits how much of it to subtract from the value and from each gradient component.
/// Call it outside loops.
void add_control(Real value, Real mean, Place place = Place::current());

}  // namespace MONTEGRAD_API montegrad
