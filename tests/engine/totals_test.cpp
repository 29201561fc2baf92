// The rounding of sums over samples.
#include "tests/support/support.hpp"

namespace {

ON_EVERY_BACKEND(Totals);

TEST_P(Totals, RoundingStaysBelowAMillionthAtAnyCount) {
  const mg::Param scalar("scalar", 1.0);
  const mg::Param dense("dense", std::vector<double>(5, 1.0)), wide("wide", std::vector<double>(90, 1.0));
  // Equal terms are the worst case: their rounding errors do not cancel.
  const double term = 1.1F;
  const mg::Program program = compile([&] {
    const Real x = support::per_sample(term);
    return scalar * x + dot(dense, Vector::filled(5, x)) + dot(wide, Vector::filled(90, x));
  });
  for (const std::uint64_t samples : {1, 2, 7, 8, 9, 31, 33, 255, 1000, 4099, 70001, 3000017}) {
    if (!is_fast() && samples > 5000) continue;
    const std::vector<mg::Statistic> all =
        support::flatten(program.estimate({.samples = samples}), {scalar, dense, wide});
    for (std::size_t k = 1; k < all.size(); ++k)
      ASSERT_NEAR(all[k].mean, term, 1e-6 * term) << samples << " samples, component " << k;
  }
}

TEST_P(Totals, TooFewSamplesGiveNaNForAnErrorAndNeverZero) {
  const mg::Program program = compile([] { return mg::standard_normal(); });
  EXPECT_TRUE(std::isnan(program.estimate({.samples = 1}).value().std_error));
  EXPECT_TRUE(std::isnan(program.estimate({.samples = 8}).value().interval().high));
  EXPECT_GT(program.estimate({.samples = 9}).value().std_error, 0);
}

TEST(LongRuns, TotalsDoNotStallAndCountersDoNotWrap) {
  const mg::Program program = support::on_cpu([] { return mg::standard_uniform(); });
  const mg::Statistic half = program.estimate({.samples = std::uint64_t{1} << 33}).value();
  EXPECT_NEAR(half.mean, 0.5, 5 * half.std_error);
  EXPECT_NEAR(half.std_error / std::sqrt(0x1p-33 / 12), 1, 0.2);
  // With 32-bit indices the second half of the run would repeat the first.
  EXPECT_NE(half.mean, program.estimate({.samples = std::uint64_t{1} << 32}).value().mean);
}

}  // namespace
