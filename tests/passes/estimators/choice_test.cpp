// Which estimator is chosen, what is refused, and what each draw is credited with.
#include <numbers>

#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::on_cpu;

std::vector<Estimator> chosen(const support::Model& model) {
  std::vector<Estimator> all;
  const mg::Program program = on_cpu(model);
  for (const mg::DrawReport& draw : program.draws()) all.push_back(draw.estimator);
  return all;
}

constexpr Estimator pathwise = Estimator::pathwise, score = Estimator::score;

class Choice : public testing::Test {
 protected:
  Real draw() const { return mg::sample(mg::Normal(mu, 1)); }
  mg::Param<Real> mu{"mu", 0.3};
};

TEST_F(Choice, KinksAndContinuousPiecesStayPathwise) {
  EXPECT_EQ(chosen([&] { return max(draw(), 0) + abs(draw()); }), std::vector(2, pathwise));
  EXPECT_EQ(chosen([&] { return interpolate({0, 1, 2}, {1, mu, 3}, draw()); }), std::vector{pathwise});
  EXPECT_EQ(chosen([&] {
              const Real z = draw();
              return select_continuous(z > mu, z, mu);
            }),
            std::vector{pathwise});
}

TEST_F(Choice, EveryKindOfJumpIsScored) {
  EXPECT_EQ(chosen([&] { return select(draw() > 0, 1, 0); }), std::vector{score});
  EXPECT_EQ(chosen([&] { return floor(draw()); }), std::vector{score});
  EXPECT_EQ(chosen([&] { return Vector{1, 2}[to_int(abs(draw())) % 2]; }), std::vector{score});
  EXPECT_EQ(chosen([&] { return search_sorted({0, 1}, draw()); }), std::vector{score});
  EXPECT_EQ(chosen([&] {
              return mg::fold_until(9, 0.0, [](Real x) { return x > 1; }, [&](Int, Real x) { return x + draw(); });
            }),
            std::vector{score});
}

TEST_F(Choice, OnlyTheNearestDrawOnEachPathIsScored) {
  const auto model = [&] {
    const Real far = draw();
    const Real near = mg::sample(mg::Normal(far, 1));
    const Real aside = draw();
    return select(near > 0, aside, 0);
  };
  EXPECT_EQ(chosen(model), (std::vector{pathwise, score, pathwise}));
  EXPECT_NE(on_cpu(model).explain().find("score (it reaches a jump (select) at choice_test.cpp:"), std::string::npos);
}

TEST_F(Choice, AJumpInALaterStepReachesBackThroughTheLoop) {
  const auto model = [&] {
    mg::fold(3, 0.0, [&](Int, Real previous) {
      mg::add_cost(select(previous > 0, 1, 0));
      return draw();
    });
    return Real(0);
  };
  EXPECT_EQ(chosen(model), std::vector{score});
}

TEST_F(Choice, AMovingSupportScoresTheDrawThatMovesIt) {
  const auto model = [&] { return select(mg::sample(mg::Uniform(0, exp(draw()))) > 1, 1, 0); };
  EXPECT_EQ(chosen(model).at(0), score);
  // P(u exp(z) > 1) = E[max(1 - exp(-z), 0)]
  const double inside = std::erfc(-(0.3 - 1) / std::numbers::sqrt2) / 2 * std::exp(0.5 - 0.3);
  support::expect_unbiased(on_cpu(model), {mu}, {std::erfc(-0.3 / std::numbers::sqrt2) / 2 - inside, inside});
}

TEST_F(Choice, ASupportCheckInAnElboIsNoJump) {
  const auto elbo = [&] {
    const auto [z, log_q] = mg::sample_with_log_prob(mg::LogNormal(mu, 1));
    return 2 * mg::sum(2, [&, x = z](Int) { return mg::Gamma(2, 1).log_prob(x) + mg::Exponential(x).log_prob(0.5); }) -
           log_q;
  };
  EXPECT_EQ(chosen(elbo), std::vector{pathwise});
}

Real wavy(Real z) { return z + sin(z); }

TEST_F(Choice, ParametersThatReachAJumpWithNoTermAreRefusedWithAWayOut) {
  const std::vector<std::string> advice{"choice_test.cpp:",  "parameter mu", "into the arguments of a distribution",
                                        "select_continuous", "smooth_step",  "make mu Data"};
  expect_error([&] { on_cpu([&] { return select(mu + wavy(mg::sample(mg::Normal(0, 1))) > 0, 1, 0); }); }, advice);
  expect_error([&] { on_cpu([&] { return select(mg::sample(mg::Poisson(3)) < cos(mu), 2, 3); }); }, advice);
  expect_error([&] { on_cpu([&] { return select(draw() == mu, 1, 0); }); }, advice);
  expect_error([&] { on_cpu([&] { return mg::sample(mg::Bernoulli::from_logit(floor(mu))); }); }, {"(floor)"});
  expect_error(
      [&] {
        on_cpu([&] { return mg::fold_until(9, mu, [](Real x) { return x > 4; }, [](Int, Real x) { return 2 * x; }); });
      },
      {"the end of fold_until"});
  expect_error([&] { on_cpu([&] { return exp(mg::Uniform(0, mu).log_prob(wavy(mg::standard_normal()))); }); },
               {"the edge of a log_prob's support"});
}

TEST_F(Choice, RequestsThatWouldBeBiasedAreRefused) {
  expect_error([&] { on_cpu([&] { return select(wavy(mg::sample(mg::Normal(mu, 1), pathwise)) > 0, 1, 0); }); },
               {"parameter mu", "the Normal draw at choice_test.cpp:", "told to be pathwise", "Estimator::automatic"});
  expect_error([&] { on_cpu([&] { return mg::sample(mg::Uniform(0, mu), score); }); },
               {"parameter mu", "support of the Uniform draw", "told to be scored"});
  expect_error([&] { on_cpu([&] { return select(wavy(mg::sample(mg::Uniform(0, mu))) > 0.1, 1, 0); }); },
               {"must be scored", "smooth_step"});
  expect_error([&] { on_cpu([&] { return mg::sample(mg::Binomial::from_prob(mu, 0.5)); }); },
               {"support of the Binomial draw"});
  expect_error([&] { on_cpu([&] { return mg::sample(mg::Poisson(mu), pathwise); }); },
               {"Poisson", "a discrete draw has no path"});
}

ON_EVERY_BACKEND(Scores);

TEST_P(Scores, AJumpInAParameterWorksOnceItIsMovedIntoADistribution) {
  const mg::Param x("x", 1.0);
  expect_right(compile_pair([&] { return select(mg::sample(mg::Bernoulli::from_prob(cos(x))) == 1, 2, 3); }), {x},
               {3 - std::cos(1.0), std::sin(1.0)});
}

TEST_P(Scores, AHiddenJumpInALogProbIsFound) {
  const mg::Param loc("loc", 0.0);
  expect_right(compile_pair([&] { return exp(mg::Uniform(0, 1).log_prob(mg::sample(mg::Normal(loc, 1)))); }), {loc},
               {0.341344746, 0.156972});
}

TEST_P(Scores, CreditFollowsStopGradient) {
  const mg::Param logit("logit", 0.0);
  expect_right(compile_pair([&] { return stop_gradient(mg::sample(mg::Bernoulli::from_logit(logit))); }), {logit},
               {0.5, 0.25});
}

TEST_P(Scores, ATinyScaleIsScoredFromBeforeRounding) {
  const mg::Param loc("loc", 1000.0), scale("scale", 1e-6);
  const auto model = [&] { return mg::sample_with_log_prob(mg::Normal(loc, scale), score).log_prob * 1e-6; };
  expect_right(compile_pair(model), {scale}, {-1e-6 * (std::log(1e-6) + 1.4189385332), -1});
}

TEST_P(Scores, AJumpAfterALoopThatStartsAtAParameter) {
  const mg::Param spot("spot", 100.0);
  const auto step = [](Int, Real x) { return mg::sample(mg::Normal(x + 0.03 / 12, 0.2 / std::sqrt(12))); };
  const auto digital = [](Real x) { return select(x > std::log(100), std::exp(-0.05), 0); };
  expect_right(compile_pair([&] { return digital(mg::fold(12, log(spot), step)); }), {spot},
               {0.532324815, 0.0187620173});

  // In these the start itself reaches the jump, which no score covers.
  const auto is_not_scored = [](const support::Model& model) {
    EXPECT_EQ(compile(model).draws()[0].estimator, pathwise);
  };
  is_not_scored([&] { return digital(mg::fold(12, log(spot), [&](Int i, Real x) { return x + step(i, x); })); });
  is_not_scored(
      [&] { return digital(mg::fold(12, log(spot), [&](Int i, Real x) { return select(i > 20, step(i, x), x); })); });
  is_not_scored(
      [&] { return mg::fold(12, log(spot), [&](Int i, Real x) { return mg::add_cost(digital(x)), step(i, x); }); });
}

struct Mixture {
  static constexpr std::string_view name = "Mixture";
  static mg::Support support() { return {}; }
  Real draw() const {
    const Bool is_far = mg::standard_uniform() < sigmoid(logit);
    return select(is_far, far, 0) + mg::standard_normal();
  }
  Real log_prob(Real z) const {
    return mg::logsumexp(
        {mg::Normal(0, 1).log_prob(z) - softplus(logit), mg::Normal(far, 1).log_prob(z) - softplus(-logit)});
  }

  Real logit, far;
};

TEST_P(Scores, ASamplerThatMakesARandomChoiceIsScored) {
  const mg::Param logit("logit", 0.0), far("far", 2.0);
  expect_right(compile_pair([&] { return mg::sample(Mixture{logit, far}); }), {logit, far}, {1, 0.5, 0.5});
  EXPECT_EQ(compile([&] { return mg::sample(Mixture{0, far}); }).draws().at(0).estimator, Estimator::pathwise);
  support::expect_error([&] { compile([&] { return mg::sample(Mixture{logit, far}, Estimator::pathwise); }); },
                        {"Mixture", "random choice"});
}

/// A sampler with the density of Normal(a, 1), which only the choice of estimator is tested on.
struct Sampler {
  static constexpr std::string_view name = "Sampler";
  static mg::Support support() { return {}; }
  Real draw() const { return make(a); }
  Real log_prob(Real z) const { return mg::Normal(a, 1).log_prob(z); }

  Real a;
  Real (*make)(Real);
};

TEST(OwnSamplers, AreScoredUnlessTheyBranchOnTheirOnlyNoise) {
  const mg::Param a("a", 0.5);
  const auto estimator_of = [&](Real (*make)(Real)) {
    return support::on_cpu([&] { return mg::sample(Sampler{a, make}); }).draws().at(0).estimator;
  };
  EXPECT_EQ(estimator_of([](Real p) {
              const Vector u = mg::standard_uniform(2);
              return select(u[0] < p, 1, 0) + normal_quantile(u[1]);
            }),
            Estimator::score);
  EXPECT_EQ(estimator_of([](Real p) {
              const Vector z = mg::standard_normal(2);
              return select(z[1] < p * z[0], z[0], -z[0]);
            }),
            Estimator::score);
  EXPECT_EQ(estimator_of([](Real p) {
              const Real x = p + mg::standard_normal();
              return select(x > 0, x, p + mg::standard_normal());
            }),
            Estimator::score);
  EXPECT_EQ(estimator_of([](Real p) {
              const Real u = mg::standard_uniform();
              return select(u < p, log(u / p), -log((1 - u) / (1 - p)));
            }),
            Estimator::pathwise);
}

TEST(Baseline, NeverSeesItsOwnSampleEvenInTinyRuns) {
  const mg::Param logit("logit", 0.0);
  const mg::Program program = on_cpu([&] { return mg::sample(mg::Bernoulli::from_logit(logit)); });
  for (const std::uint64_t samples : {1, 2, 9}) {
    double mean = 0;
    constexpr int seeds = 20000;
    for (std::uint64_t seed = 0; seed < seeds; ++seed)
      mean += program.estimate({.samples = samples, .seed = seed}).grad(logit).mean / seeds;
    EXPECT_NEAR(mean, 0.25, 5 * 0.1 / std::sqrt(seeds)) << samples << " samples";  // a term's deviation is under 0.1
  }
}

/// With no baseline, a coin at even odds that is credited with its own outcome alone has a variance of 1/16. Any other
/// cost that it was wrongly credited with would add to that.
TEST(Credit, GoesOnlyToTheCostsThatFollowFromADraw) {
  const mg::Param logit("logit", 0.0);
  const auto coin = [&]() -> Real { return mg::sample(mg::Bernoulli::from_logit(logit)); };
  const auto expect_variance = [&](const support::Model& model, double exact) {
    const mg::Statistic measured =
        support::variances(on_cpu(model, {.baseline = mg::Baseline::none}), {logit}, 1 << 14, 64)[1];
    EXPECT_NEAR(measured.mean, exact, 5 * measured.std_error);
    EXPECT_LT(measured.std_error, 0.03 * exact);
  };
  expect_variance([&] { return coin() + 100 * mg::standard_normal() + 50; }, 1.0 / 16);
  expect_variance([&] { return mg::sum(20, [&](Int) { return coin(); }) / 2; }, 20.0 / 16 / 4);
  expect_variance([&] { return mg::sum(4, [&](Int) { return mg::sum(5, [&](Int) { return coin(); }); }); }, 20.0 / 16);
  expect_variance(
      [&] {
        Real total = 0;
        for (int k = 0; k < 20; ++k) total += coin();
        return total;
      },
      20.0 / 16);
  // Each step's noise comes before that step's coin, and the state links the steps.
  expect_variance(
      [&] {
        return mg::fold(1, 0.0, [&](Int, Real state) {
          mg::add_cost(state + 100 * mg::standard_normal());
          return coin();
        });
      },
      1.0 / 16);
  // The second coin follows the first step's cost, so it is credited with its own alone: terms (a + ab) s(a) + ab s(b).
  expect_variance(
      [&] {
        mg::fold(2, 1.0, [&](Int, Real state) {
          mg::add_cost(state *= coin());
          return state;
        });
        return Real(0);
      },
      (0.25 + 2.25) / 4 - 0.25);
}

}  // namespace
