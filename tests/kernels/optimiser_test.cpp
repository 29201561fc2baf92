#include "kernels/optimiser.hpp"

#include "tests/support/support.hpp"

namespace {

TEST(PortableExp, IsExpToRounding) {
  for (int k = -7000; k <= 7000; ++k) {
    const double x = 0.1013 * k;
    EXPECT_NEAR(mg::kernels::portable_exp(x) / std::exp(x), 1, 2e-15) << x;
  }
  EXPECT_EQ(mg::kernels::portable_exp(0), 1);
  EXPECT_EQ(mg::kernels::portable_exp(-HUGE_VAL), 0);
  EXPECT_EQ(mg::kernels::portable_exp(710), HUGE_VAL);
  EXPECT_TRUE(std::isnan(mg::kernels::portable_exp(NAN)));
}

}  // namespace
