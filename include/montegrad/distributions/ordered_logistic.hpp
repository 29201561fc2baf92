#pragma once

#include <string_view>

#include "montegrad/distributions/categorical.hpp"

namespace MONTEGRAD_API montegrad {

/// The number of cutpoints below `predictor` plus standard logistic noise, as an Int. They must ascend strictly.
class OrderedLogistic : public Categorical {
 public:
  static constexpr std::string_view name = "OrderedLogistic";
  OrderedLogistic(Real predictor, const Vector& cutpoints, Place place = Place::current());
};

}  // namespace MONTEGRAD_API montegrad
