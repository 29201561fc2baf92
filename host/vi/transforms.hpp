// Smooth one-to-one maps from unbounded numbers onto each kind of support.
#pragma once

#include "montegrad/primitives.hpp"

namespace montegrad::vi {

/// The numbers that it takes. A correlation factor's `size` is its side.
int free_size(const Support& support, int size);

struct Constrained {
  Vector values;
  Real log_jacobian;
};

Constrained constrain(const Support& support, int size, const Vector& free, const std::string& name, Place place);

}  // namespace montegrad::vi
