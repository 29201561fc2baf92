#include <algorithm>

#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"

namespace {

namespace across = mg::across;
using support::expect_error;
using support::phi;

ON_EVERY_SETUP(Across);

struct Returns {
  mg::Param<Real> mu{"mu", 0.5}, sigma{"sigma", 2.0};
  Real draw() const { return mg::sample(mg::Normal(mu, sigma)); }
  support::Params params() const { return {mu, sigma}; }

  support::Model sharpe() const {
    return [this] {
      const Real x = draw();
      return across::mean(x) / sqrt(across::variance(x));
    };
  }
};
constexpr double z90 = 1.2815515655446004, z99 = 2.3263478740408408;

TEST_P(Across, GiveASharpeRatio) {
  const Returns r;
  expect_right(compile_pair(r.sharpe()), r.params(), {0.25, 0.5, -0.125});
}

TEST_P(Across, GiveVectorsOutputsAndSumsWithPlainCosts) {
  const Returns r;
  const mg::Output spreads("spreads"), is_wide("is_wide", {.value_only = true});
  const auto model = [&] {
    const Real x = r.draw();
    const Vector variances = across::variance(Vector{x, r.mu * x});
    spreads.record(sqrt(variances));
    is_wide.record(select(variances[0] > r.sigma, 1.0, 0.0));
    mg::add_cost(x);
    mg::add_cost(square(r.sigma));
    return square(across::mean(select(x > 0.5, 1.0, 0.0)));
  };
  const Pair programs = compile_pair(model);
  expect_right(programs, r.params(), {4.75, 1 + phi(0) / 2, 4});
  expect_right(programs, support::Reader::of_outputs({spreads}, r.params()), {2, 0, 1, 1, 2, 0.5});
  EXPECT_EQ(programs.own.estimate({.samples = 256}).output(is_wide).value().mean, 1);
}

TEST_P(Across, GiveQuantilesAndTailMeansOnBothSides) {
  const Returns r;
  const mg::Output risks("risks");
  const auto model = [&] {
    const Real x = r.draw();
    risks.record(Vector{across::quantile(x, 0.1), across::quantile(x, 0.9), across::tail_mean(x, 0.9)});
    return Real(0);
  };
  const double beyond = phi(z90) / 0.1;
  expect_right(compile_pair(model), support::Reader::of_outputs({risks}, r.params()),
               {0.5 - 2 * z90, 1, -z90, 0.5 + 2 * z90, 1, z90, 0.5 + 2 * beyond, 1, beyond});
}

TEST(AcrossSamples, IntervalsCoverNinetyFivePercent) {
  const Returns r;
  const auto expect_coverage = [&](const support::Model& model, const std::vector<double>& exact,
                                   mg::Sampling sampling) {
    const mg::Program program = support::on_cpu(model, {.precision = Precision::float64, .sampling = sampling});
    for (std::size_t k = 0; k < exact.size(); ++k) {
      if (std::isnan(exact[k])) continue;
      const support::Reader one([&](const mg::Estimate& e) { return std::vector{support::flatten(e, r.params())[k]}; });
      EXPECT_NEAR(support::coverage(program, one, {exact[k]}, 4096), 0.95, 0.03) << "component " << k;
    }
  };
  const double q = std::exp(0.25 * (0.5 + 2 * z90)), beyond = std::exp(0.25) * support::upper_tail(z90 - 0.5) / 0.1;
  const auto loss = [&] { return exp(r.draw() / 4); };
  const auto independent = mg::Sampling::independent;
  expect_coverage(r.sharpe(), {0.25, 0.5, -0.125}, independent);
  expect_coverage([&] { return across::quantile(loss(), 0.9); }, {q, q / 4, q * z90 / 4}, independent);
  expect_coverage([&] { return across::tail_mean(loss(), 0.9); },
                  {beyond, beyond / 4, beyond / 8 + std::exp(0.25) * phi(z90 - 0.5) / 0.4}, independent);
  expect_coverage([&] { return across::quantile(loss(), 0.9); }, {q, NAN, NAN}, mg::Sampling::antithetic);
}

TEST(AcrossSamples, AQuantileFollowsNoiseThatItDoesNotMoveWith) {
  // Samples at the quantile differ in their slopes, and the second is scored.
  const mg::Param w("w", 0.6), p("p", 0.3);
  const auto sum = [&] { return across::quantile(w * mg::standard_normal() + 0.8 * mg::standard_normal(), 0.99); };
  support::expect_unbiased(mg::compile(sum), {w}, {z99, 0.6 * z99});
  EXPECT_NEAR(support::coverage(mg::compile(sum), {w}, {z99, 0.6 * z99}, 1 << 14), 0.95, 0.03);
  // Uniform on (0, 1), or with chance p on (1, 2).
  const auto mixed = [&] {
    return across::quantile(mg::standard_uniform() + mg::sample(mg::Bernoulli::from_prob(p)), 0.5);
  };
  support::expect_unbiased(mg::compile(mixed), {p}, {0.5 / 0.7, 0.5 / 0.49});
}

TEST(AcrossSamples, AQuantileAtASharedValueIsThatValue) {
  const mg::Param size("size", 1.5), rate("rate", 3.0);
  const auto loss = [&] { return size * mg::sample(mg::Poisson(rate)); };
  for (const Precision precision : {Precision::float32, Precision::float64}) {
    const mg::Estimate e =
        mg::compile([&] { return across::quantile(loss(), 0.87); }, {.precision = precision}).estimate();
    EXPECT_NEAR(e.value().mean, 7.5, 1e-5);
    EXPECT_NEAR(e.grad(size).mean, 5, 1e-4);
    EXPECT_NEAR(e.grad(rate).mean, 0, 1e-3);
    EXPECT_TRUE(e.warnings().empty()) << e;
  }
  double excess = 0, beyond = 0;
  for (int k = 5; k < 40; ++k) {
    const double mass = std::exp(k * std::log(3.0) - 3 - std::lgamma(k + 1.0));  // NOLINT(concurrency-mt-unsafe)
    excess += (k - 5) * mass;
    beyond += mass;
  }
  support::expect_unbiased(mg::compile([&] { return across::tail_mean(loss(), 0.87); }), {size, rate},
                           {1.5 * (5 + excess / 0.13), 5 + excess / 0.13, 1.5 * beyond / 0.13});
  EXPECT_NEAR(mg::compile([] { return across::quantile(max(mg::standard_normal(), 0), 0.3); }).estimate().value().mean,
              0, 1e-20);
  const mg::Program coin = mg::compile([] { return across::quantile(mg::sample(mg::Bernoulli::from_prob(0.5)), 0.5); });
  EXPECT_TRUE(support::has_warning(coin.estimate(), "edge of a value that many samples share"));
}

TEST(AcrossSamples, AShortRunGivesItsOwnOrderStatisticAndWarns) {
  for (const double scale : {1e-30, 1.0, -1e30}) {
    const auto draw = [&] { return scale * (1e3 + mg::standard_normal()); };
    std::vector<double> draws = mg::simulate([&] { return Vector{draw()}; }, 100);
    std::ranges::sort(draws);
    const mg::Estimate e =
        support::on_cpu([&] { return across::quantile(draw(), 0.95); }, {.precision = Precision::float64})
            .estimate({.samples = 100});
    EXPECT_NEAR(e.value().mean, draws[94], 1e-4 * std::abs(scale));
    EXPECT_TRUE(support::has_warning(e, "Use at least 200 samples"));
  }
  for (const std::uint64_t samples : {1, 2, 9}) {
    const mg::Estimate e =
        mg::compile([] { return across::quantile(mg::standard_uniform(), 0.5); }).estimate({.samples = samples});
    EXPECT_NEAR(e.value().mean, 0.5, 0.5);
  }
}

TEST(AcrossSamples, StateTheirBias) {
  const Returns r;
  const mg::Program program = mg::compile([&] { return square(across::mean(r.draw())); });
  double stated = 0, found = 0;
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    const mg::Estimate e = program.estimate({.samples = 64, .seed = seed});
    stated += e.bias() / 4000;
    found += (e.value().mean - 0.25) / 4000;
  }
  EXPECT_NEAR(stated, 4.0 / 64, 0.003);
  EXPECT_NEAR(found, 4.0 / 64, 0.02);
  EXPECT_EQ(mg::compile([&] { return r.draw(); }).estimate().bias(), 0);
}

TEST(AcrossSamples, ASmallVarianceKeepsItsDigits) {
  const mg::Param sd("sd", 1.0);
  support::expect_unbiased(mg::compile([&] { return across::variance(1e4 + sd * mg::standard_normal()); }), {sd},
                           {1, 2});
}

TEST(AcrossSamples, AreTrainedOn) {
  // The square of a mean is least where the mean is 3. The mean of a square would take the scale to 0 as well.
  const mg::Param mu("mu", 0.0), sd("sd", 1.0, mg::Bounds::positive());
  const mg::Program fit = mg::compile([&] {
    const Real x = mg::sample(mg::Normal(mu, sd));
    return square(across::mean(x) - 3) + square(across::quantile(x, 0.9) - (3 + 2 * z90));
  });
  mg::minimize(fit, {.method = mg::Adam{0.1}, .steps = 400, .samples = 1024, .schedule = mg::cosine_decay()});
  EXPECT_NEAR(mu.get(), 3, 0.05);
  EXPECT_NEAR(sd.get(), 2, 0.05);
}

TEST(AcrossSamples, HaveTheSameBitsForAnySplit) {
  const Returns r;
  const mg::Program program = support::on_cpu([&] {
    const Real x = r.draw();
    return across::tail_mean(x, 0.99) * across::variance(x);
  });
  const mg::RunOptions run{.samples = 100'003, .seed = 5};
  std::vector<mg::Share> shares;
  for (const int index : {4, 0, 3, 1, 2}) shares.push_back(program.estimate_share(index, 5, run));
  support::expect_identical(program.estimate(run), program.merge(shares), r.params());
  support::expect_identical(program.estimate(run), program.estimate({.samples = run.samples, .seed = 5, .threads = 1}),
                            r.params());
  shares.pop_back();
  expect_error([&] { program.merge(shares); }, {"must cover the run"});
}

TEST(AcrossSamples, MistakesAreNamed) {
  const Returns r;
  const auto refuses = [](const support::Model& model, const std::vector<std::string>& parts) {
    expect_error([&] { mg::compile(model).estimate(); }, parts);
  };
  for (const double level : {0.0, 1.0, 95.0, std::nan("")}) {
    refuses([&] { return across::quantile(r.draw(), level); }, {"across::quantile: the level is", "between 0 and 1"});
    refuses([&] { return across::tail_mean(r.draw(), level); }, {"across::tail_mean: the level is"});
  }
  refuses([&] { return r.draw() - across::mean(r.draw()); }, {"across::mean at across_test.cpp", "used with a draw"});
  refuses([&] { return mg::sample(mg::Normal(across::mean(r.draw()), 1)); }, {"used with a draw"});
  refuses([&] { return across::mean(across::variance(r.draw())); }, {"across::variance", "across samples again"});
  refuses([&] { return mg::sum(2, [&](Int) { return across::mean(r.draw()); }); }, {"inside a loop"});
  refuses([&] { return across::quantile(log(r.draw()), 0.5); }, {"across::quantile: the argument is NaN"});
  refuses([&] { return log(-across::mean(r.draw())); }, {"log(", "is NaN"});
  refuses([&] { return floor(across::mean(r.draw())); }, {"across::mean", "jump"});
  expect_error([&] { mg::compile([&] { across::mean(r.draw()); }); }, {"nothing to estimate"});
}

TEST(AcrossSamples, AFunctionThatFailsNearbyHasNoErrors) {
  const auto draw = [] { return mg::standard_normal(); };
  const mg::RunOptions run{.samples = 256};
  const double mean = mg::compile(draw).estimate(run).value().mean;
  const mg::Estimate e = mg::compile([&] { return sqrt(across::mean(draw()) - mean + 1e-4); }).estimate(run);
  EXPECT_NEAR(e.value().mean, 0.01, 1e-4);
  EXPECT_TRUE(std::isnan(e.value().std_error));
  EXPECT_TRUE(support::has_warning(e, "one batch is left out"));
}

TEST(AcrossSamples, AQuantileInsideASmallAtomMovesWithIt) {
  const mg::Param at("at", 0.7);
  const mg::Program program = support::on_cpu([&] {
    const Real x = mg::standard_normal();
    return mg::across::quantile(select(mg::standard_uniform() < 0.01, at, x), 0.99 * 0.758036 + 0.005);
  });
  const mg::Estimate e = program.estimate({.samples = 1 << 20});
  EXPECT_NEAR(e.value().mean, 0.7, 1e-5);
  EXPECT_NEAR(e.grad(at).mean, 1, 1e-3);
}

}  // namespace
