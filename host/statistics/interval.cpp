// Apart from estimate.cpp, because Boost.Math is slow to compile.
#include <fmt/core.h>

#include <boost/math/distributions/students_t.hpp>
#include <limits>

#include "montegrad/estimate.hpp"

namespace montegrad {

Interval Statistic::interval(double level) const {
  if (!(level > 0 && level < 1)) {
    throw Error(fmt::format("The confidence level is {}; it must be between 0 and 1. For 95%, pass 0.95.", level));
  }
  const double half_width = degrees_of_freedom > 0
                                ? std_error * quantile(boost::math::students_t(degrees_of_freedom), (1 + level) / 2)
                                : std::numeric_limits<double>::quiet_NaN();
  return {mean - half_width, mean + half_width};
}

}  // namespace montegrad
