// DisARM and the measure-valued estimator.
#include <algorithm>

#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

using mg::Scoring;
using support::expect_error;

ON_EVERY_SETUP(Contrasts);

TEST_P(Contrasts, MeasureValuedHoldsThroughJumpsAndLaterDraws) {
  const mg::Param loc("loc", 0.3), scale("scale", 1.5), rate("rate", 2.0);
  const auto model = [&] {
    const Real k = mg::sample(mg::Poisson(rate));
    return select(mg::sample(mg::Normal(loc, scale)) > 0, 1.0, 0.0) + mg::sample(mg::Gamma(k + 1, 1)) * k / 10;
  };
  expect_right(compile_pair(model, {.scoring = Scoring::measure_valued}), {loc, scale, rate},
               {support::upper_tail(-0.2) + 0.8, support::phi(0.2) / 1.5, -0.2 * support::phi(0.2) / 1.5, 0.6});
}

TEST_P(Contrasts, HoldForDrawsThatAreIndependentOrChainedOrEndTheirLoop) {
  const mg::Param p("p", 0.3);
  const auto independent = [&] {
    const auto coin = [&](Int) { return Real(mg::sample(mg::Bernoulli::from_logit(log(p / (1 - p))))); };
    return mg::sum(2, [&](Int) { return square(mg::sum(3, coin) + coin(0)); });  // each is 4 p + 12 p^2
  };
  const auto chained = [&] {
    return mg::fold(3, 0.0, [&](Int, Real x) { return Real(mg::sample(mg::Bernoulli::from_prob(p * (1 + x)))); });
  };
  const auto stopped = [&] {
    const auto step = [&](Int, Int) { return mg::add_cost(1), mg::sample(mg::Bernoulli::from_prob(p)); };
    return Real(0 * mg::fold_until(3, 0, [](Int x) { return x == 1; }, step));
  };
  for (const Scoring scoring : {Scoring::disarm, Scoring::measure_valued}) {
    expect_right(compile_pair(independent, {.scoring = scoring}), {p}, {4.56, 22.4});
    expect_right(compile_pair(chained, {.scoring = scoring}), {p}, {0.417, 1.87});
    expect_right(compile_pair(stopped, {.scoring = scoring}), {p}, {2.19, -2.4});
  }
}

TEST(Contrast, MeasureValuedHasItsExactVariances) {
  for (const support::Row& row : support::truth("variances", "measure_valued_coupled")) {
    const mg::Param mu("mu", row["mu"]), sigma("sigma", row["sigma"]);
    const mg::Program program = support::on_cpu(
        [&] { return square(mg::sample(mg::Normal(mu, sigma), {.scoring = Scoring::measure_valued}) - row["k"]); });
    const std::vector<mg::Statistic> found = support::variances(program, {mu, sigma}, 1 << 14, 64);
    EXPECT_NEAR(found[1].mean, row["var_mu"], 5 * found[1].std_error + 1e-6) << row.line;
    EXPECT_NEAR(found[2].mean, row["var_sigma"], 5 * found[2].std_error) << row.line;
  }
}

TEST(Contrast, DisarmHasItsExactVarianceAndOtherDataAddNone) {
  const mg::Param logits("logits", std::vector{1.0, -0.5, 0.0});
  const mg::Program program = support::on_cpu(
      [&] {
        return mg::sum(3, [&](Int i) { return exp(Real(i * mg::sample(mg::Bernoulli::from_logit(logits[i])))); });
      },
      {.scoring = Scoring::disarm});
  const std::vector<mg::Statistic> found = support::variances(program, {logits}, 1 << 14, 64);
  const double rarer = 1 / (1 + std::exp(0.5)), size = (std::exp(1) - 1) * (1 - rarer) / 2;
  EXPECT_EQ(found[1].mean, 0);
  EXPECT_NEAR(found[2].mean, size * size * 2 * rarer * (1 - 2 * rarer), 5 * found[2].std_error);
}

TEST(Contrast, AreRankedByCompare) {
  const mg::Param logit("logit", 0.4);
  const mg::Comparison comparison =
      mg::compare([&] { return square(mg::sample(mg::Bernoulli::from_logit(logit)) - 0.45); },
                  {.device = mg::Device::cpu}, {.samples = 1024});
  for (const auto& [name, scoring] :
       {std::pair("DisARM", Scoring::disarm), {"measure-valued", Scoring::measure_valued}}) {
    const auto trial = std::ranges::find(comparison.trials, name, &mg::Trial::settings);
    ASSERT_NE(trial, comparison.trials.end()) << comparison;
    EXPECT_EQ(trial->options.scoring, scoring);
  }
  EXPECT_LT(comparison.trials[0].variance, 1e-12);
}

TEST(Contrast, AreRefusedWhereTheyCannotReplay) {
  const mg::Param a("a", 0.5);
  const auto refused = [](const support::Model& model, const std::string& part,
                          const mg::CompileOptions& options = {}) {
    expect_error([&] { support::on_cpu(model, options); }, {part});
  };
  const auto coin = [&] { return Real(mg::sample(mg::Bernoulli::from_prob(a), {.scoring = Scoring::measure_valued})); };
  refused([&] { return mg::sample(mg::Normal(a, 1), {.scoring = Scoring::disarm}); }, "Normal has no such scoring");
  refused(
      [&] {
        return mg::sample(mg::Normal(a, 1), {.estimator = Estimator::pathwise, .scoring = Scoring::measure_valued});
      },
      "conflict");
  refused([&] { return coin() * mg::sample(mg::UniformInt(2), Estimator::enumerate); }, "enumerated");
  refused([&] { return square(mg::sum(5000, [&](Int) { return coin(); })); }, "5000 times");
  refused(coin, "second derivatives", {.hessian = {a}});
}

}  // namespace
