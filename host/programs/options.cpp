#include "montegrad/options.hpp"

#include <fmt/core.h>

#include <cmath>

#include "host/common/access.hpp"
#include "host/engine/average_state.hpp"

namespace montegrad {

constinit const Baseline Baseline::none(Kind::none);
constinit const Baseline Baseline::leave_one_out(Kind::leave_one_out);

Baseline Baseline::constant(double value) {
  if (!std::isfinite(value)) {
    throw Error(
        fmt::format("The constant baseline is {}; it must be finite. A guess at the mean cost is best.", value));
  }
  Baseline baseline(Kind::constant);
  baseline.constant_ = value;
  return baseline;
}

Baseline Baseline::moving_average(const MovingAverage& state) {
  Baseline baseline(Kind::moving_average);
  baseline.average_ = detail::Access::state(state);
  return baseline;
}

MovingAverage::MovingAverage(double decay) : state_(std::make_shared<detail::AverageState>(decay)) {
  if (!(decay >= 0 && decay < 1)) {
    throw Error(fmt::format("MovingAverage: decay is {}; it must be at least 0 and below 1. Try 0.9.", decay));
  }
}

std::vector<double> MovingAverage::values() const { return state_->values(); }
void MovingAverage::reset() { state_->reset(); }

}  // namespace montegrad
