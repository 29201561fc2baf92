// Every first derivative in truth/jumps.csv.
#include <algorithm>

#include "tests/support/jump_cases.hpp"
#include "tests/support/truth.hpp"

namespace {

class JumpTruth : public support::OnBackend {
 protected:
  static void expect_cases(const std::vector<std::string>& names, mg::Sampling sampling = mg::Sampling::independent) {
    for (const std::string& name : names) {
      // The reference works in double, and 252 steps of float32 part from it by more than one rounding.
      if (GetParam().backend == support::Backend::reference && is_single() && name.ends_with("_252")) continue;
      SCOPED_TRACE(name);
      support::JumpCase inputs(name);
      const Pair programs = compile_pair(inputs.model(), {.sampling = sampling, .jumps = mg::Jumps::boundary});
      expect_right(programs, inputs.params(), inputs.exact());
    }
  }
};
INSTANTIATE_TEST_SUITE_P(On, JumpTruth, testing::ValuesIn(support::every_setup()), support::name_of);

const std::vector<std::string> options_cases{"digital_1", "digital_252", "call_1", "call_252", "worst_of", "merton"};
const std::vector<std::string> path_cases{"barrier_12",           "barrier_252", "double_barrier_52", "phoenix",
                                          "phoenix_equal_levels", "copula",      "inventory"};
const std::vector<std::string> small_cases{"floor",      "two_roots", "latent",      "crossing",
                                           "coincident", "disc",      "uniform_sum", "gamma_tail"};
const std::vector<std::string> other_cases{
    "poisson",        "bernoulli", "gamma",     "lognormal_quantile", "lognormal_cvar", "portfolio_quantile",
    "portfolio_cvar", "ratio",     "ratio_tail"};

TEST_P(JumpTruth, Options) { expect_cases(options_cases); }
TEST_P(JumpTruth, Paths) { expect_cases(path_cases); }
TEST_P(JumpTruth, Small) { expect_cases(small_cases); }
TEST_P(JumpTruth, FunctionsOfADistribution) { expect_cases(other_cases); }

TEST_P(JumpTruth, WithAntitheticAndSobolSampling) {
  for (const mg::Sampling sampling : {mg::Sampling::antithetic, mg::Sampling::sobol})
    expect_cases({"barrier_12", "phoenix", "gamma_tail"}, sampling);
}

TEST(JumpTable, HasNoCaseThatIsNotRun) {
  for (const support::Row& row : support::truth("jumps")) {
    int runs = 0;
    for (const auto* names : {&options_cases, &path_cases, &small_cases, &other_cases})
      runs += static_cast<int>(std::ranges::count(*names, row.text("case")));
    EXPECT_EQ(runs, 1) << row.line;
  }
}

}  // namespace
