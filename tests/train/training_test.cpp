#include <numbers>
#include <set>

#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::on_cpu;

class Training : public testing::Test {
 protected:
  mg::Param<Real> x{"x", 1.0};
  mg::Program parabola = on_cpu([&] { return x * x; });
};

TEST_F(Training, SgdFollowsItsFormulaAndSchedule) {
  const mg::History history = mg::minimize(
      parabola, {.method = mg::Sgd{0.1, 0.5}, .steps = 2, .schedule = [](double done) { return 1 - done; }});
  EXPECT_DOUBLE_EQ(x.get(), 0.8 - 0.05 * (0.5 * 2 + 1.6));
  ASSERT_EQ(history.values.size(), 2U);
  EXPECT_DOUBLE_EQ(history.values[1].mean, 0.64);
  EXPECT_DOUBLE_EQ(mg::cosine_decay(0.2)(0.5), 0.6);
  EXPECT_DOUBLE_EQ(mg::exponential_decay(0.01)(0.5), 0.1);
}

TEST_F(Training, AdamFollowsItsFormula) {
  mg::maximize(parabola, {.method = mg::Adam{.learning_rate = 0.5, .beta1 = 0.5, .beta2 = 0.75}, .steps = 2});
  const double first = (0.25 * 2 + 0.5 * 3) / 0.75, second = (0.75 * 0.25 * 4 + 0.25 * 9) / (1 - 0.75 * 0.75);
  EXPECT_NEAR(x.get(), 1.5 + 0.5 * first / std::sqrt(second), 1e-7);
}

TEST_F(Training, EveryStepHasFreshNoiseAndASeedRepeatsTheRun) {
  const mg::Program noisy = on_cpu([&] { return 0 * x + mg::standard_normal(); });
  const auto values = [&](std::uint64_t seed) {
    std::set<double> all;
    for (const mg::Statistic& s : mg::minimize(noisy, {.steps = 50, .seed = seed}).values) all.insert(s.mean);
    return all;
  };
  std::set<double> first = values(0);
  EXPECT_EQ(first, values(0));
  first.merge(values(1));
  EXPECT_EQ(first.size(), 100U);
}

TEST_F(Training, BoundedParametersStayInsideAndReachTheOptimum) {
  const mg::Param scale("scale", 5.0, mg::Bounds::positive()), p("p", 0.5, {0, 1}), capped("capped", 0.0, {.high = 1});
  const mg::Program program = on_cpu([&] {
    const auto [z, log_q] = mg::sample_with_log_prob(mg::Normal(0, scale));
    return mg::Normal(0, 0.01).log_prob(z) - log_q + 9 * log(p) + log1p(-p) + capped;
  });
  mg::maximize(program, {.method = mg::Adam{.learning_rate = 0.2, .beta2 = 0.9},
                         .steps = 600,
                         .samples = 4096,
                         .schedule = mg::cosine_decay()});
  EXPECT_NEAR(scale.get(), 0.01, 2e-4);
  EXPECT_NEAR(p.get(), 0.9, 1e-3);
  EXPECT_GT(capped.get(), 0.999);
  EXPECT_LT(capped.get(), 1);
}

TEST_F(Training, AFailedStepChangesNothing) {
  const mg::Param y("y", 1.0);
  expect_error([&] { mg::minimize(on_cpu([&] { return x + 1e300 * y; }), {.method = mg::Sgd{1e10}}); },
               {"step 0", "take y from 1 to -inf"});
  EXPECT_EQ(x.get(), 1);
  EXPECT_EQ(y.get(), 1);
  expect_error(
      [&] { mg::minimize(on_cpu([&] { return x + mg::sample(mg::Normal(0, x)) * 0; }), {.method = mg::Sgd{0.75}}); },
      {"step 2", "scale is -0.5"});
  EXPECT_EQ(x.get(), -0.5);
}

TEST_F(Training, ChosenParametersMoveAndACallbackStopsIt) {
  const mg::Param y("y", 1.0);
  const auto until_third = [](int step, const mg::Estimate&) { return step < 2; };
  const mg::History history =
      mg::minimize(on_cpu([&] { return x + y; }), {.method = mg::Sgd{0.25}, .params = {y}, .on_step = until_third});
  EXPECT_EQ(history.values.size(), 3U);
  EXPECT_EQ(x.get(), 1);
  EXPECT_EQ(y.get(), 0.25);
}

TEST_F(Training, ACriticLearnsWhicheverWayTheObjectiveGoes) {
  for (const bool upwards : {true, false}) {
    const mg::Param critic("critic", 0.0);
    const mg::Program program =
        on_cpu([&] { return 4 * mg::sample(mg::Bernoulli::from_logit(x), {.baseline = critic}); });
    mg::Optimizer optimizer(mg::Sgd{0.1}, {critic});
    for (std::uint64_t seed = 0; seed < 100; ++seed)
      upwards ? optimizer.ascend(program.estimate({.seed = seed}))
              : optimizer.descend(program.estimate({.seed = seed}));
    EXPECT_NEAR(critic.get(), 4 / (1 + 1 / std::numbers::e), 0.01);
  }
}

TEST_F(Training, BadSettingsAreRefused) {
  expect_error([] { mg::Optimizer(mg::Sgd{-1}); }, {"learning_rate is -1"});
  expect_error([] { mg::Optimizer(mg::Adam{.beta2 = 1}); }, {"beta2 is 1"});
  expect_error([&] { mg::minimize(parabola, {.steps = -1}); }, {"steps is -1"});
  expect_error([&] { mg::minimize(parabola, {.schedule = [](double) { return -1.0; }}); }, {"schedule is -1"});
  expect_error([&] { mg::minimize(parabola, {.params = {mg::Param("other", 0.0)}}); }, {"other is not one of"});
  EXPECT_EQ(x.get(), 1);
}

}  // namespace
