// Intervals, warnings, and running to a target.
#include <algorithm>
#include <sstream>

#include "tests/support/support.hpp"

namespace {

using support::has_warning;
using support::on_cpu;

class Coverage : public testing::TestWithParam<std::uint64_t> {
 protected:
  static void expect_honest(const support::Model& model, const support::Params& params,
                            const std::vector<double>& exact) {
    const mg::Program program = on_cpu(model);
    const double covered = support::coverage(program, params, exact, GetParam());
    EXPECT_GE(covered, 0.92);
    EXPECT_LE(covered, 0.97);
    int doubted = 0;
    for (std::uint64_t seed = 0; seed < 200; ++seed)
      doubted += program.estimate({.samples = GetParam(), .seed = seed}).warnings().empty() ? 0 : 1;
    EXPECT_EQ(doubted, 0);
  }

  void check_quadratic(Estimator estimator) const {
    const auto model = [&] {
      const Real z = mg::sample(mg::Normal(mu, sigma), estimator);
      return square(z - k) + cos(z);
    };
    expect_honest(model, {mu, sigma, k}, {4.72681511, -4.74259554, 0.761592444, 4});
  }

  mg::Param<Real> mu{"mu", 1.0}, sigma{"sigma", 0.5}, k{"k", 3.0};
};
INSTANTIATE_TEST_SUITE_P(Samples, Coverage, testing::Values(1000, 100000), testing::PrintToStringParamName());

TEST_P(Coverage, Pathwise) { check_quadratic(Estimator::pathwise); }
TEST_P(Coverage, Score) { check_quadratic(Estimator::score); }

TEST_P(Coverage, TableLookUps) {
  const mg::Param table("table", {1.0, 2.0, 3.0, 4.0});
  // A sample may visit a cell twice, which per-sample squares would get wrong.
  const auto model = [&] { return mg::sum(3, [&](Int) { return square(table[mg::sample(mg::UniformInt(4))]); }); };
  expect_honest(model, {table}, {22.5, 1.5, 3, 4.5, 6});
}

TEST_P(Coverage, Loops) {
  const auto model = [&] {
    return square(
        mg::fold(6, 0.0, [&](Int, Real x) { return x + sigma * mg::sample(mg::Bernoulli::from_logit(mu - 1)); }));
  };
  expect_honest(model, {mu, sigma}, {10.5 / 4, 36.0 / 4 / 4, 10.5});
}

TEST(Warnings, HeavyTailsAndRareEvents) {
  const mg::Param mu("mu", 0.0);
  const auto doubted = [&](const support::Model& model) {
    const mg::Program program = on_cpu(model);
    int count = 0;
    for (std::uint64_t seed = 0; seed < 100; ++seed)
      count += has_warning(program.estimate({.seed = seed}), "cannot be trusted") ? 1 : 0;
    return count;
  };
  EXPECT_GE(doubted([&] { return mg::sample(mg::Cauchy(mu, 1)); }), 95);
  EXPECT_GE(doubted([&] { return mg::sample(mg::LogNormal(mu, 5)); }), 95);
  EXPECT_GE(doubted([&] { return select(mg::sample(mg::Normal(mu, 1)) > 3.9, 1, 0); }), 95);
  EXPECT_EQ(doubted([&] { return max(mg::sample(mg::Normal(mu, 1)) - 7, 0); }), 100);
  EXPECT_EQ(doubted([&] { return max(mg::sample(mg::Normal(mu, 1)) - 2, 0); }), 0);
}

TEST(Warnings, AFairCoinIsNoRareEventAndHasNoErrorOfZero) {
  const mg::Param logit("logit", 0.0);
  const mg::Program coin = on_cpu([&] { return mg::sample(mg::Bernoulli::from_logit(logit)); });
  for (const std::uint64_t samples : {9, 16, 24, 32, 48, 57, 64, 100, 128, 256, 512, 1024}) {
    int doubted = 0;
    for (std::uint64_t seed = 0; seed < 1000; ++seed) {
      const mg::Estimate e = coin.estimate({.samples = samples, .seed = seed});
      doubted += e.warnings().empty() ? 0 : 1;
      EXPECT_TRUE((e.value().std_error != 0 && e.grad(logit).std_error != 0) || !e.warnings().empty()) << e;
    }
    EXPECT_LT(doubted, 10) << samples << " samples";
  }
}

TEST(SobolErrors, AtAKinkCoverOrWarn) {
  const mg::Param spot("spot", 100.0);
  mg::Data strike("strike", 100.0);
  const mg::Program call = on_cpu([&] { return max(spot * exp(mg::sample(mg::Normal(-0.02, 0.2))) - strike, 0); },
                                  {.sampling = mg::Sampling::sobol});
  constexpr int runs = 4000;
  int warned = 0, missed = 0;
  for (unsigned run = 0; run < runs; ++run) {
    strike.set(80 + 40.0 * run / runs);
    const mg::Estimate e = call.estimate({.samples = 1 << 12, .seed = run});
    const double delta = std::erfc(-(std::log(100 / strike.get()) + 0.02) / 0.2 / std::sqrt(2)) / 2;
    warned += e.warnings().empty() ? 0 : 1;
    missed += e.warnings().empty() && !e.grad(spot).interval().contains(delta) ? 1 : 0;
  }
  EXPECT_LT(warned, runs / 10);
  EXPECT_LT(missed, 0.05 * (runs - warned));
}

TEST(SobolErrors, CoverAtOneAwkwardKink) {
  const mg::Param mu("mu", 0.3);
  const mg::Program program =
      on_cpu([&] { return max(mg::sample(mg::Normal(mu, 1)), 0); }, {.sampling = mg::Sampling::sobol});
  EXPECT_GE(support::coverage(program, {mu}, {std::nan(""), std::erfc(-0.3 / std::sqrt(2)) / 2}, 1 << 14), 0.95);
}

TEST(Warnings, AZeroStartIsNoRareEvent) {
  const mg::Param w("w", 0.0);
  EXPECT_TRUE(on_cpu([&] { return softplus(-w * mg::sample(mg::Normal(1, 1))); }).estimate().warnings().empty());
}

TEST(SobolErrors, AKinkBesideASmoothTermIsStillSeen) {
  const mg::Param mu("mu", 0.0);
  const auto model = [&] {
    const Real z = mg::sample(mg::Normal(mu, 1));
    return max(z - 0.4091244, 0) + 0.1 * sin(z);
  };
  const mg::Estimate e = on_cpu(model, {.sampling = mg::Sampling::sobol}).estimate({.seed = 671});
  EXPECT_TRUE(has_warning(e, "uncertainty_test.cpp:"));
  EXPECT_TRUE(has_warning(e, "the same number of samples on each side"));
}

TEST(Warnings, AParameterWithNoEffect) {
  const mg::Param idle("idle", 1.0), used("used", 1.0);
  const mg::Estimate e = on_cpu([&] { return stop_gradient(idle) * mg::sample(mg::Normal(used, 1)); }).estimate();
  EXPECT_EQ(e.warnings().size(), 1U);
  EXPECT_TRUE(has_warning(e, "does not depend on parameter idle"));
  EXPECT_EQ(e.grad(idle).mean, 0);
}

ON_EVERY_SETUP(Resolution);

TEST_P(Resolution, AScaleTooSmallForFloat32) {
  mg::Param scale("scale", 1e-5);
  const mg::Program fixed = compile([&] { return mg::sample(mg::Normal(1000, scale)); });
  const mg::Program varying = compile([&] { return mg::sample(mg::Normal(1000 + mg::standard_normal(), scale)); });
  for (const bool is_small : {true, false}) {
    scale.set(is_small ? 1e-5 : 1);
    for (const mg::Program& program : {fixed, varying})
      EXPECT_EQ(has_warning(program.estimate({.samples = 64}), "too small"), is_small && is_single());
  }
}

TEST_P(Resolution, ADifferenceOfDataKeepsItsDigitsInATableOfAnySize) {
  const mg::Param w("w", 1.0);
  for (const int rows : {65500, 65600}) {
    std::vector<double> seconds(rows);
    for (int i = 0; i < rows; ++i) seconds[i] = 1.7e9 + i % 100;
    const mg::Data t("t", seconds);
    expect_right(compile_pair([&] { return w * (t[mg::sample(mg::UniformInt(rows))] - 1.7e9); }), {w}, {49.5, 49.5});
  }
}

TEST_P(Resolution, TheSlopesOfARunningSumWhoseLaterTermsAreSmall) {
  constexpr int n = 30;
  std::vector<double> exact(n + 2);
  for (int k = n; k > 0; --k) exact[k] = exact[k + 1] - std::exp(-k);
  exact[0] = -exact[1];
  exact.pop_back();
  expect_at(OF(sum(exp(-cumsum(x)))), std::vector<double>(n, 1), exact);
}

class Targets : public testing::Test {
 protected:
  mg::Param<Real> mu{"mu", 1.0}, shift{"shift", 0.0};
  mg::Program program = on_cpu([&] { return square(mg::sample(mg::Normal(mu, 1))) + shift; });
};

TEST_F(Targets, DoubleUntilTheErrorIsMet) {
  // The value's variance is 6, so 0.004 takes 375,000 samples. The gradient in shift is exact, and its 0 is accepted.
  const auto [estimate, met] = program.estimate_until({.std_error = 0.004, .min_samples = 1000});
  EXPECT_TRUE(met);
  EXPECT_EQ(estimate.samples(), 512000U);
  EXPECT_NEAR(estimate.grad(mu).mean, 2, 5 * 0.004);
  EXPECT_EQ(program.estimate_until({.relative_error = 0.002, .min_samples = 1000}).estimate.samples(), 512000U);
}

TEST_F(Targets, SayWhenTheBudgetRunsOut) {
  const auto [estimate, met] = program.estimate_until({.std_error = 1e-6, .max_samples = 50000});
  EXPECT_FALSE(met);
  EXPECT_EQ(estimate.samples(), 50000U);
  support::expect_error([&] { program.estimate_until({}); }, {"one must be positive"});
  support::expect_error([&] { program.estimate_until({.std_error = 1, .max_samples = 5}); }, {"min_samples is 4096"});
}

TEST_F(Targets, AreNotMetBelowTheRounding) {
  const mg::Param spot("spot", 100.1), rate("rate", 0.05);
  const auto model = [&] { return spot * exp(rate * mg::standard_uniform()); };
  for (const Precision precision : {Precision::float32, Precision::float64}) {
    const auto [estimate, met] =
        on_cpu(model, {.precision = precision, .sampling = mg::Sampling::sobol}).estimate_until({.std_error = 1e-7});
    EXPECT_EQ(met, precision == Precision::float64);
    EXPECT_EQ(has_warning(estimate, "down to its rounding"), !met);
    EXPECT_NEAR(estimate.value().mean, 100.1 * std::expm1(0.05) / 0.05, 3 * estimate.value().std_error);
  }
}

TEST_F(Targets, NeverAcceptAZeroErrorFromARandomTerm) {
  const mg::Program rare = on_cpu([&] { return select(mg::sample(mg::Normal(mu, 1)) > 9, 1, 0); });
  EXPECT_FALSE(rare.estimate_until({.std_error = 1, .max_samples = 1 << 18}).met);
}

TEST_F(Targets, DoNotSpendTheBudgetOnAnElementThatIsAlwaysZero) {
  const mg::Param factor("factor", 2, 2, {1, 0, 0.5, 1});
  const mg::Program triangular =
      on_cpu([&] { return square(sum(mg::sample(mg::MultivariateNormal({0, 0}, factor)))); });
  EXPECT_TRUE(triangular.estimate_until({.std_error = 0.1}).met);

  const mg::Param table("table", {1.0, 2.0, 3.0});
  const auto [estimate, met] =
      on_cpu([&] { return table[mg::sample(mg::UniformInt(2))]; }).estimate_until({.std_error = 0.1});
  EXPECT_FALSE(met);
  EXPECT_EQ(estimate.samples(), 4096U * 64);
  EXPECT_TRUE(has_warning(estimate, "the gradient in table[2] is exactly 0"));
}

TEST(Mistakes, ThatWouldBeSilentAreErrors) {
  const mg::Param k("k", 0.5);
  support::expect_error([&] { on_cpu([&] { return k.get() * mg::sample(mg::Normal(k, 1)); }); },
                        {"get() was called on parameter k"});
  const auto unsorted = [] { return Real(mg::search_sorted(Vector{2, 0, 1}, mg::standard_uniform())); };
  support::expect_error([&] { on_cpu(unsorted).estimate(); }, {"smallest step between entries is -2"});
}

TEST_F(Targets, ProgressChangesNothingAndCanStopARun) {
  std::vector<std::uint64_t> done;
  const mg::RunOptions watched{.samples = 1000001, .on_progress = [&](const mg::Progress& p) {
                                 return done.push_back(p.done), p.total == 1000001;
                               }};
  support::expect_identical(program.estimate(watched), program.estimate({.samples = 1000001}), {mu});
  EXPECT_GT(done.size(), 3U);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), 1000001U);

  const mg::Estimate partial = program.estimate(
      {.samples = std::uint64_t{1} << 40, .on_progress = [](const mg::Progress& p) { return p.done < 1000000; }});
  EXPECT_LT(partial.samples(), 5000000U);
  EXPECT_NEAR(partial.value().mean, 2, 5 * partial.value().std_error);
  EXPECT_NEAR(partial.value().std_error / std::sqrt(6 / static_cast<double>(partial.samples())), 1, 0.6);
  EXPECT_TRUE(has_warning(partial, "stopped after"));
  EXPECT_FALSE(program.estimate_until({.std_error = 1, .on_progress = [](const mg::Progress&) { return false; }}).met);
}

TEST_F(Targets, TheTableNamesTheDeviceAndEachDraw) {
  std::ostringstream table;
  table << program.estimate();
  for (const char* part : {"value", "d/d mu", "d/d shift", "65536 samples on cpu (",
                           "Normal at uncertainty_test.cpp:", "pathwise (it reaches no jump)"}) {
    EXPECT_NE(table.str().find(part), std::string::npos) << part << " is not in\n" << table.str();
  }
}

}  // namespace
