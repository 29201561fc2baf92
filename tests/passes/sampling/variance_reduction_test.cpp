// Each technique, alone and with the others: unbiased, with honest errors, and worth what the docs say.
#include <array>

#include <algorithm>

#include "greeks.hpp"
#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

using mg::Sampling;
using support::expect_error;
using support::has_warning;
using support::on_cpu;

/// How many times smaller the variance of each component is under `better`.
std::vector<double> gains(const mg::Program& plain, const mg::Program& better, const support::Params& params,
                          int seeds = 4) {
  const std::vector<mg::Statistic> before = support::variances(plain, params, 1 << 16, seeds),
                                   after = support::variances(better, params, 1 << 16, seeds);
  std::vector<double> ratios(before.size());
  for (std::size_t k = 0; k < ratios.size(); ++k) ratios[k] = before[k].mean / after[k].mean;
  testing::Test::RecordProperty("gains", testing::PrintToString(ratios));
  return ratios;
}

class Asian : public testing::Test {
 protected:
  mg::Program compile(Sampling sampling, bool bridged) const {
    constexpr int days = 252;
    const auto model = [&] {
      const Vector shocks = bridged ? mg::bridged_normals(days) : mg::standard_normal(days);
      const Vector log_returns = cumsum((o.rate - square(o.vol) / 2) / days + o.vol / std::sqrt(days) * shocks);
      return o.call_on(o.spot * sum(exp(log_returns)) / days);
    };
    return on_cpu(model, {.sampling = sampling});
  }

  examples::Options o;
  const std::vector<double> known{5.7818, 0.58914, 21.7554};
  const mg::Program plain = compile(Sampling::independent, false);
};

TEST_F(Asian, AntitheticPairsCutTheVarianceOfDelta) {
  const mg::Program paired = compile(Sampling::antithetic, false);
  EXPECT_GT(gains(plain, paired, {o.spot}, 16)[1], 5);
  support::expect_unbiased(paired, {o.spot, o.vol}, known);
}

TEST_F(Asian, SobolPointsOnABridgeCutTheVarianceOfVega) {
  const mg::Program bridged = compile(Sampling::sobol, true);
  EXPECT_GT(gains(plain, bridged, {o.vol})[1], 50);
  support::expect_unbiased(bridged, {o.spot, o.vol}, known);
}

TEST_F(Asian, TheGeometricOptionIsAGoodControl) {
  const mg::Program controlled = on_cpu([&] { return o.asian(); });
  const std::vector<double> ratios = gains(plain, controlled, {o.spot});
  EXPECT_GT(ratios[0], 500);
  EXPECT_GT(ratios[1], 25);
  support::expect_unbiased(controlled, {o.spot, o.vol}, known);
}

TEST(Sobol, CutsTheVarianceOfASmoothProblemInTwoDimensions) {
  const mg::Param mu("mu", 0.5);
  const auto model = [&] { return cos(mg::sample(mg::Normal(mu, 1))) * sigmoid(mg::sample(mg::Normal(0, 1))); };
  for (const double ratio : gains(on_cpu(model), on_cpu(model, {.sampling = Sampling::sobol}), {mu}))
    EXPECT_GT(ratio, 100);
}

TEST(Sobol, FallsBackToPhiloxAndSaysSo) {
  const mg::Param a("a", 2.0);
  const auto model = [&] {
    return mg::sample(mg::Gamma(a, 1)) + square(mg::sum(1100, [](Int) { return mg::standard_normal(); })) / 1100;
  };
  const mg::Program program = on_cpu(model, {.sampling = Sampling::sobol});
  EXPECT_NE(program.explain().find("inside its rejection sampler"), std::string::npos);
  EXPECT_NE(program.explain().find("past the first 1024 dimensions"), std::string::npos);
  support::expect_unbiased(program, {a}, {3, 1});
}

/// A scored draw, a pathwise one and a coin, with any of the techniques that are written in the model.
struct Mixed {
  enum Extra : std::uint8_t { plain, critic, control, enumerated, path_derivative, extras };

  Real operator()() const {
    const mg::DrawOptions guess{.estimator = Estimator::score,
                                .baseline = extra == critic ? std::optional<Real>(2) : std::nullopt};
    const Real scored = mg::sample(mg::Normal(p[0], 1), guess);
    const auto [z, log_q] =
        mg::sample_with_log_prob(mg::Normal(p[1], 1), {.path_derivative = extra == path_derivative});
    const Int coin =
        mg::sample(mg::Bernoulli::from_logit(p[2]), extra == enumerated ? Estimator::enumerate : Estimator::automatic);
    if (extra == control) mg::add_control(scored * z, p[0] * p[1]);
    return 2 * sin(scored) + scored * z + coin * (1 + z) + log_q / 4;
  }

  static std::vector<double> exact() {
    const double damping = std::exp(-0.5);
    return {2 * damping * std::sin(0.5) + 0.5 + 1 - 1.4189385332 / 4, 2 * damping * std::cos(0.5) + 1, 0.5 + 0.5, 0.5};
  }

  Extra extra = plain;
  mg::Param<Vector> p{"p", {0.5, 1.0, 0.0}};
};

std::string sampling_name(const testing::TestParamInfo<Sampling>& info) {
  return std::array{"independent", "antithetic", "sobol"}.at(info.index);
}

class Combinations : public testing::TestWithParam<Sampling> {};
INSTANTIATE_TEST_SUITE_P(Under, Combinations,
                         testing::Values(Sampling::independent, Sampling::antithetic, Sampling::sobol), sampling_name);

TEST_P(Combinations, AreUnbiasedWithHonestErrorsOrAreRefused) {
  for (int extra = 0; extra < Mixed::extras; ++extra) {
    const std::array baselines{mg::Baseline::none, mg::Baseline::leave_one_out, mg::Baseline::constant(1),
                               mg::Baseline::moving_average(mg::MovingAverage())};
    for (std::size_t b = 0; b < baselines.size(); ++b) {
      SCOPED_TRACE("extra " + std::to_string(extra) + ", baseline " + std::to_string(b));
      const Mixed model{static_cast<Mixed::Extra>(extra)};
      const auto compile = [&] { return on_cpu(model, {.baseline = baselines.at(b), .sampling = GetParam()}); };
      if (extra == Mixed::enumerated && b == 2) {
        expect_error(compile, {"beside an enumerated draw", "Use Baseline::leave_one_out"});
        continue;
      }
      const mg::Program program = compile();
      support::expect_unbiased(program, {model.p}, Mixed::exact());
      const double covered = support::coverage(program, {model.p}, Mixed::exact(), 4096);
      EXPECT_GE(covered, 0.92);
      EXPECT_LE(covered, 0.97);
    }
  }
}

ON_EVERY_BACKEND(Techniques);

TEST_P(Techniques, AgreeAcrossBackEnds) {
  for (const auto& [extra, sampling] : {std::pair(Mixed::critic, Sampling::antithetic),
                                        {Mixed::control, Sampling::sobol},
                                        {Mixed::enumerated, Sampling::antithetic},
                                        {Mixed::path_derivative, Sampling::sobol}}) {
    const Mixed model{extra};
    expect_right(compile_pair(model, {.sampling = sampling}), {model.p}, Mixed::exact());
  }
  const mg::Param scale("scale", 1.0);
  expect_right(
      compile_pair([&] { return square(scale * sum(mg::bridged_normals(11))); }, {.sampling = Sampling::sobol}),
      {scale}, {11, 22});
}

TEST_P(Techniques, AMovingAverageUsesEarlierRunsAloneAndWorksAtOneSample) {
  const mg::Param logit("logit", 0.0);
  mg::MovingAverage average(0.5);
  const mg::Program program =
      compile([&] { return 100 + mg::sample(mg::Bernoulli::from_logit(logit)) * (1 + 0 * mg::standard_uniform()); },
              {.baseline = mg::Baseline::moving_average(average)});
  const int runs = is_fast() ? 20000 : 100;
  double mean = 0, weight = 0, expected = 0;
  for (int seed = 0; seed < runs; ++seed) {
    const mg::Estimate e = program.estimate({.samples = 1, .seed = static_cast<std::uint64_t>(seed)});
    const double coin = e.value().mean - 100;
    ASSERT_NEAR(e.grad(logit).mean, (coin - expected) * (coin - 0.5), 1e-6);
    weight = 0.5 * weight + 1;
    expected += (coin - expected) / weight;
    ASSERT_NEAR(average.values().at(0), expected, 1e-6);
    mean += e.grad(logit).mean / runs;
  }
  EXPECT_NEAR(mean, 0.25, 5 * 0.15 / std::sqrt(runs));
  EXPECT_TRUE(has_warning(program.estimate({.samples = 1, .seed = runs - 1U}), "already seen this seed"));
  average.reset();
  EXPECT_TRUE(average.values().empty());
}

TEST_P(Techniques, ACriticIsFittedToTheCostToGoAndMovesNothingElse) {
  const mg::Param logit("logit", 0.0);
  const mg::Param critic("critic", {1.0, 0.0, 2.0});
  const auto model = [&] {
    return mg::fold(3, 0.0,
                    [&](Int step, Real total) {
                      const Real next =
                          total + mg::sample(mg::Bernoulli::from_logit(logit), {.baseline = critic[step] + logit});
                      mg::add_cost(next);
                      return next;
                    }) *
           0;
  };
  // The costs to go have means 3, 2.5 and 1.5, and the critic's gradient is its guess less that.
  expect_right(compile_pair(model), {logit, critic}, {3, 1.5, 1 - 3, 0 - 2.5, 2 - 1.5});
}

TEST_P(Techniques, ADrawsBaselineIsAGuessAtTheCostAsItIsWritten) {
  const mg::Param logit("logit", 0.0), guess("guess", 100.5);
  const auto model = [&] { return Real(mg::sample(mg::Bernoulli::from_logit(logit), {.baseline = guess})) + 100.0; };
  const mg::Estimate e = compile(model).estimate({.samples = 1024});
  // Either outcome gives (f - 100.5) * (z - 0.5) = 0.25.
  EXPECT_NEAR(e.grad(logit).mean, 0.25, 1e-6);
  EXPECT_NEAR(e.grad(guess).mean, 0, 5 * 0.5 / 32);
}

TEST(MovingAverages, ServeEveryPlanOfAModel) {
  const mg::Param logit("logit", 0.3);
  const mg::MovingAverage averages;
  const auto model = [&] {
    return mg::sum(5,
                   [&](Int) { return mg::sample(mg::Bernoulli::from_logit(logit)) * mg::sample(mg::UniformInt(3)); });
  };
  for (unsigned seed = 0; const char* plan : {"lanes", "arrays"}) {
    const support::OnlyPlan only(plan);
    support::on_cpu(model, {.baseline = mg::Baseline::moving_average(averages)})
        .estimate({.samples = 64, .seed = ++seed});
    EXPECT_EQ(averages.values().size(), 5U);
  }
}

TEST(Critics, ABaselineWithNoParameterOfItsOwnSaysThatItIsNotFitted) {
  const mg::Param logit("logit", 0.0), guess("guess", 0.0);
  const auto model = [&] { return mg::sample(mg::Bernoulli::from_logit(logit), {.baseline = guess}) + square(guess); };
  EXPECT_NE(on_cpu(model).explain().find("is not fitted"), std::string::npos);
}

TEST(Sampled, AnErrorOfZeroIsDoubtedAndRoundingIsNot) {
  const mg::Param mu("mu", 0.5);
  const mg::Program kinked =
      on_cpu([&] { return max(mg::sample(mg::Normal(mu, 1)), 0); }, {.sampling = Sampling::sobol});
  const mg::Program exact = on_cpu([&] { return mg::sample(mg::Normal(mu, 1)); }, {.sampling = Sampling::antithetic});
  int zeros = 0;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const mg::Estimate e = kinked.estimate({.samples = 256, .seed = seed});
    zeros += e.grad(mu).std_error == 0 ? 1 : 0;
    EXPECT_EQ(has_warning(e, "error of 0"), e.grad(mu).std_error == 0);
    EXPECT_TRUE(exact.estimate({.seed = seed}).warnings().empty());
  }
  EXPECT_GT(zeros, 0);
}

TEST_P(Techniques, EnumerationInALoopThatEndsEarly) {
  const mg::Param p("p", 0.5);
  const auto any_success = [&] {
    const auto flip = [&](Int, Int) { return mg::sample(mg::Bernoulli::from_prob(p), Estimator::enumerate); };
    return Real(mg::fold_until(3, 0, [](Int success) { return success == 1; }, flip));
  };
  const mg::Estimate e = compile(any_success).estimate({.samples = 64});
  EXPECT_NEAR(e.value().mean, 0.875, 1e-6);
  EXPECT_NEAR(e.grad(p).mean, 0.75, 1e-6);

  const auto sampled_exit = [&] {
    return Real(mg::fold_until(
               3, 0, [](Int stop) { return stop == 1; },
               [&](Int, Int) {
                 mg::add_cost(p * mg::sample(mg::UniformInt(3), Estimator::enumerate));
                 return mg::sample(mg::Bernoulli::from_prob(0.99));
               })) *
           0;
  };
  expect_right(compile_pair(sampled_exit), {p}, {0.5 * 1.0101, 1.0101});
}

TEST_P(Techniques, EnumerationIsExactOnADiscreteModel) {
  const support::Row row = support::truth("graphs", "random_walk").at(0);
  const mg::Param p("p", row.series("p", 4));
  const auto walk = [&] {
    return square(mg::fold(10, 0.0,
                           [&](Int, Real x) {
                             const Real next = x + p[2] * (2 * mg::sample(mg::Bernoulli::from_logit(p[0] - p[1] * x),
                                                                          Estimator::enumerate) -
                                                           1);
                             mg::add_cost(square(next) / 10);
                             return next;
                           }) -
                  p[3]);
  };
  const mg::Estimate e = compile(walk).estimate({.samples = 1});
  EXPECT_NEAR(e.value().mean, row["value"], 1e-5 * row["value"]);
  for (int k = 0; k < 4; ++k) EXPECT_NEAR(e.grad(p)[k].mean, row.series("g", 4)[k], 1e-5 * row["value"]);
}

TEST_P(Techniques, EnumerationBesideALargeCost) {
  const mg::Param logit("logit", 0.3);
  const double spread = 0.244458311;
  const auto coin = [&] { return Real(mg::sample(mg::Bernoulli::from_logit(logit), Estimator::enumerate)); };
  EXPECT_NEAR(compile([&] { return 1e7 + coin(); }).estimate({.samples = 16}).grad(logit).mean, spread, 1e-6);
  const mg::Estimate noisy =
      compile([&] { return 1e6 * exp(mg::standard_normal()) + coin(); }).estimate({.samples = 64});
  EXPECT_NEAR(noisy.grad(logit).mean, spread, 1e-5);

  // Which of two models explains the data.
  const int rows = is_fast() ? 100000 : 2000;
  const double shift = 1 / std::sqrt(rows);
  std::vector<double> data(rows);
  double gap = 0;
  for (int i = 0; i < rows; ++i) gap += (data[i] = 1.4 * std::sin(i)) * shift - shift * shift / 2;
  const mg::Data y("y", data);
  const auto evidence = [&] {
    const mg::Normal model(coin() * shift, 1);
    return mg::sum(rows, [&](Int i) { return model.log_prob(y[i]); });
  };
  EXPECT_NEAR(compile(evidence).estimate({.samples = 16}).grad(logit).mean, spread * gap, 1e-5);
}

TEST_P(Techniques, AnUnselectedArmMayHoldAnInvalidEnumeratedDrawOrAnInfiniteBaseline) {
  const mg::Param r("r", 0.5);
  const auto enumerated = [&] {
    const Real n = mg::sample(mg::UniformInt(3));
    return select(n > 0, Real(mg::sample(mg::Bernoulli::from_prob(r / n), Estimator::enumerate)), 0);
  };
  expect_right(compile_pair(enumerated), {r}, {0.25, 0.5});
  const auto guessed = [&] {
    const Real n = mg::sample(mg::UniformInt(3));
    return select(n > 0, mg::sample(mg::Bernoulli::from_prob(r), {.baseline = 0.5 / n}) / n, 0);
  };
  expect_right(compile_pair(guessed), {r}, {0.25, 0.5});
  const auto selected = [&] {
    return Real(mg::sample(mg::Bernoulli::from_prob(support::per_sample(r + 1)), Estimator::enumerate));
  };
  support::expect_error([&] { compile(selected).estimate({.samples = 16}); }, {"prob is 1.5"});
}

TEST_P(Techniques, ThePathDerivativeVanishesAtTheExactPosterior) {
  const mg::Param p("p", support::truth("graphs", "elbo").at(1).series("p", 4));
  const auto elbo = [&] {
    const auto [w, log_q] =
        mg::sample_with_log_prob(mg::DiagonalNormal({p[0], p[2]}, {p[1], p[3]}), {.path_derivative = true});
    const auto row = [&, &weights = w](Int i) {
      const Real x = (i - 3.5) / 2;
      return mg::Normal(weights[0] + weights[1] * x, 0.5).log_prob(0.5 + 1.5 * x + sin(3.0 * i) / 4);
    };
    return mg::sum(8, row) + mg::DiagonalNormal({0, 0}, {1, 1}).log_prob(w) - log_q;
  };
  for (const mg::Statistic& s : compile(elbo).estimate({.samples = 256}).grad(p)) {
    EXPECT_LT(std::abs(s.mean) + s.std_error, 1e-5);  // without it the error is about 0.4
  }
}

TEST(Refusals, OfTechniquesThatWouldBeBiasedOrTooLarge) {
  const mg::Param mu("mu", 1.0);
  const auto held = [&](const auto& d) { return mg::sample_with_log_prob(d, {.path_derivative = true}); };
  expect_error([&] { on_cpu([&] { return held(mg::Uniform(0, mu)).log_prob; }); }, {"moves its support"});
  expect_error([&] { on_cpu([&] { return exp(held(mg::Normal(mu, 1)).log_prob); }); }, {"not linear in its log_prob"});
  expect_error(
      [&] {
        on_cpu([&] {
          const auto [z, log_q] = held(mg::Normal(mu, 1));
          return z * log_q;
        });
      },
      {"not linear in its log_prob"});
  expect_error([&] { on_cpu([&] { return mg::sample(mg::Poisson(mu), Estimator::enumerate); }); },
               {"finite set of outcomes"});
  expect_error(
      [&] {
        on_cpu([&] {
          return mg::sum(17, [&](Int) { return mg::sample(mg::Bernoulli::from_logit(mu), Estimator::enumerate); });
        });
      },
      {"131072 combinations; the limit is 65536"});
  expect_error(
      [&] {
        on_cpu([&] { return mg::sum(2, [](Int i) { return mg::add_control(mg::standard_normal(), 0), Real(i); }); });
      },
      {"add_control was called inside a loop"});
  // A baseline is fixed before its draw, so the only way to reach the draw is through a value from another trace.
  Real own_draw;
  const auto cheat = [&] { return own_draw = mg::sample(mg::Bernoulli::from_logit(mu), {.baseline = own_draw}); };
  on_cpu(cheat);
  expect_error([&] { on_cpu(cheat); }, {"from another model"});
}

TEST(Controls, AWrongMeanIsReportedAndNotUsed) {
  const mg::Param mu("mu", 1.0);
  const auto model = [&] {
    const Real z = mg::sample(mg::Normal(mu, 1));
    mg::add_control(z, mu + 0.1);
    return z;
  };
  const mg::Estimate e = on_cpu(model).estimate();
  EXPECT_TRUE(has_warning(e, "differs from the stated one"));
  EXPECT_NEAR(e.value().mean, 1, 5 * e.value().std_error);
}

TEST(Comparison, MeasuresEachSettingThatApplies) {
  const mg::Param mu("mu", 1.0);
  const mg::Comparison both =
      mg::compare([&] { return square(mg::sample(mg::Normal(mu, 1)) + 3); }, {.device = mg::Device::cpu});
  EXPECT_EQ(both.trials.size(), 15U);
  EXPECT_TRUE(std::ranges::is_sorted(both.trials, {}, &mg::Trial::cost));
  const auto variance = [&](const std::string& settings) {
    return std::ranges::find(both.trials, settings, &mg::Trial::settings)->variance;
  };
  EXPECT_NEAR(variance("pathwise"), 4, 0.6);
  EXPECT_NEAR(variance("score, no baseline"), support::truth("variances", "score").at(0)["var_mu"], 80);

  const mg::Comparison one = mg::compare([&] { return mg::sample(mg::Uniform(0, mu)); }, {.device = mg::Device::cpu});
  EXPECT_EQ(one.trials.size(), 3U);
  EXPECT_NE(one.refusals.at(0).find("fixed support"), std::string::npos);
}

}  // namespace
