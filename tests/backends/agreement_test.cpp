// Every back end against the CPU, draw for draw.
#include <gtest/gtest-spi.h>

#include "tests/support/support.hpp"
#include "workloads.hpp"

namespace {

ON_EVERY_SETUP(Workloads);

TEST_P(Workloads, AgreeWithTheCpu) {
  for (const bench::Workload& workload : bench::workloads()) {
    SCOPED_TRACE(workload.name);
    const auto model = [&] { return workload.model(), Real(0); };
    expect_agreement(compile_pair(model), workload.params, is_fast() ? 20011 : 203);
  }
}

ON_EVERY_BACKEND(Tables);

// On a GPU these are summed in shared memory, in a row for each warp, and exactly.
TEST_P(Tables, OfEverySizeAgreeWithTheCpu) {
  for (const auto& [size, samples] : {std::pair(12, 203), {300, 203}, {1100, 70001}}) {
    std::vector<double> waves(size);
    for (int k = 0; k < size; ++k) waves[k] = std::sin(k);
    const mg::Param prizes("prizes", waves);
    const auto model = [&] {
      return square(prizes[mg::sample(mg::UniformInt(prizes.size()))] + mg::standard_normal());
    };
    expect_agreement(compile_pair(model), {prizes}, samples);
  }
}

ON_EVERY_BACKEND(Agreement);

TEST_P(Agreement, FailsForAModelThatIsOffByATenthOfAPercent) {
  const Pair unequal{compile([] { return mg::standard_uniform(); }),
                     support::on_cpu([] { return 1.001 * mg::standard_uniform(); })};
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter intercept(&failures);
    expect_agreement(unequal, {});
  }
  EXPECT_GT(failures.size(), 0);
}

}  // namespace
