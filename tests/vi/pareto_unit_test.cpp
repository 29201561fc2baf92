#include "host/vi/pareto.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace {

TEST(ParetoShape, IsThatOfExactQuantiles) {
  for (const double shape : {-0.3, 0.2, 0.7, 1.5}) {
    std::vector<double> log_weights(1 << 18);
    for (double k = 0.5; double& x : log_weights)
      x = 500 + std::log(std::expm1(-shape * std::log(k++ / (1 << 18))) / shape);
    EXPECT_NEAR(montegrad::vi::pareto_shape(log_weights), shape, 0.02);
  }
}

}  // namespace
