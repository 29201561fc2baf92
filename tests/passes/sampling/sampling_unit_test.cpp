#include "tests/support/graphs.hpp"

namespace {

Real uniform_times_normal() {
  const Real u = mg::standard_uniform();
  return u * mg::standard_normal();
}

TEST(PairAntithetically, MirrorsTheNeighboursNoiseInOddSamples) {
  EXPECT_EQ(support::after("pair_antithetically", uniform_times_normal, {{.sampling = mg::Sampling::antithetic}}),
            R"(
v0 = noise site=0
v1 = partner v0
v2 = sub 1 v1
v3 = min v2 0.9999999403953552
v4 = sample_index
v5 = int_and v4 1
v6 = int_less 0 v5
v7 = select v6 v3 v0
v8 = noise site=1
v9 = partner v8
v10 = neg v9
v11 = select v6 v10 v8
v12 = mul v7 v11
cost v12 objective=0
)");
}

TEST(UseSobolPoints, GivesEachSiteADimension) {
  EXPECT_EQ(support::after("use_sobol_points", uniform_times_normal, {{.sampling = mg::Sampling::sobol}}), R"(
v0[64] = table table=0
v1 = sobol v0 0 scrambles=1
v2 = sobol v0 1 scrambles=1
v3 = normal_quantile v2
v4 = mul v1 v3
cost v4 objective=0
)");
}

}  // namespace
