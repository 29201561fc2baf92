// Costs computed outside the library.
#include "tests/support/buffers.hpp"

namespace {

using support::expect_error;

/// The cost is (z - k)^2 + cos z.
class OutsideCosts : public support::OnBackend {
 protected:
  template <class T>
  mg::Estimate estimate_as(const mg::ExternalProgram& program, bool with_slopes, std::size_t rows,
                           const mg::RunOptions& run) const {
    const support::Buffer<T> draws(rows), costs(rows), slopes(with_slopes ? rows : 0), direct(rows);
    std::uint64_t next = 0;
    const auto evaluate = [&](const mg::Chunk& chunk) {
      support::wait_for_device();
      EXPECT_EQ(chunk.first_sample, std::exchange(next, next + chunk.samples));
      for (std::size_t i = 0; i < chunk.samples; ++i) {
        const T z = draws.span[i], gap = z - static_cast<T>(k.get());
        costs.span[i] = gap * gap + std::cos(z);
        direct.span[i] = -2 * gap;
        if (with_slopes) slopes.span[i] = 2 * gap - std::sin(z);
      }
    };
    return program.estimate(mg::ExternalBuffers<T>{draws.span, costs.span, slopes.span, direct.span}, evaluate, run);
  }

  void check(Estimator estimator) const {
    const bool with_slopes = estimator == Estimator::pathwise;
    with_options({}, [&](const mg::CompileOptions& options) {
      const mg::ExternalProgram program =
          mg::compile_external([&] { return mg::Normal(mu, sigma); }, {options, with_slopes, {k}});
      EXPECT_EQ(program.draws().at(0).estimator, estimator);
      const auto estimate = [&](std::size_t rows, const mg::RunOptions& run) {
        return is_single() ? estimate_as<float>(program, with_slopes, rows, run)
                           : estimate_as<double>(program, with_slopes, rows, run);
      };
      const auto traced = [&] {
        const Real z = mg::sample(mg::Normal(mu, sigma), estimator);
        return square(z - k) + cos(z);
      };
      const mg::Estimate expected = support::on_cpu(traced, options).estimate({.samples = 1024});
      for (const std::size_t rows : {32, 100, 5000})
        support::expect_close(estimate(rows, {.samples = 1024}), expected, {mu, sigma, k}, options.precision);
      if (!is_fast()) return;
      const std::vector<double> exact{4.72681511, -4.74259554, 0.761592444, 4};
      const std::vector<mg::Statistic> all = support::flatten(estimate(4096, {.samples = 3000001}), {mu, sigma, k});
      for (std::size_t j = 0; j < exact.size(); ++j) EXPECT_NEAR(all[j].mean, exact[j], 5 * all[j].std_error);
    });
  }

  mg::Param<Real> mu{"mu", 1.0}, sigma{"sigma", 0.5}, k{"k", 3.0};
};
INSTANTIATE_TEST_SUITE_P(On, OutsideCosts, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(OutsideCosts, AloneGiveTheScoreEstimateOfTheTracedModel) { check(Estimator::score); }
TEST_P(OutsideCosts, WithSlopesGiveThePathwiseEstimateOfTheTracedModel) { check(Estimator::pathwise); }

TEST_P(OutsideCosts, ASkippedRowIsAnErrorAndNotTheLastChunksCost) {
  with_options({}, [&](const mg::CompileOptions& options) {
    const mg::ExternalProgram program = mg::compile_external([&] { return mg::Normal(mu, sigma); }, {options});
    const auto run = [&]<class T>(T cost) {
      const support::Buffer<T> draws(64), costs(64);
      const auto evaluate = [&](const mg::Chunk& chunk) {
        support::wait_for_device();
        std::ranges::fill(costs.span.first(chunk.first_sample == 0 ? 64 : 63), cost);
      };
      program.estimate({draws.span, costs.span}, evaluate, {.samples = 256});
    };
    expect_error([&] { is_single() ? run(1.0F) : run(1.0); }, {"the cost is", "in sample 127"});
  });
}

class HostCosts : public testing::Test {
 protected:
  mg::Param<Vector> loc{"loc", {1.0, -2.0}};
  mg::ExternalProgram program = mg::compile_external([&] { return mg::DiagonalNormal(loc, {1, 1}); });
};

TEST_F(HostCosts, TakeVectorsOneSampleAtATimeUnderEverySampling) {
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::antithetic, mg::Sampling::sobol}) {
    program =
        mg::compile_external([&] { return mg::DiagonalNormal(loc, {1, 1}); }, {.compile = {.sampling = sampling}});
    const mg::Statistics g =
        program.estimate([](const mg::ExternalSample& s) { return s.draw[0] * s.draw[1]; }, {.samples = 1000003})
            .grad(loc);
    EXPECT_NEAR(g[0].mean, -2, 5 * g[0].std_error);
    EXPECT_NEAR(g[1].mean, 1, 5 * g[1].std_error);
    EXPECT_LT(g[1].std_error, 0.004);
  }
}

TEST_F(HostCosts, AreAskedForOnceForEachSampleAndMayStopARun) {
  std::uint64_t calls = 0;
  const auto count = [&](const mg::ExternalSample& s) { return s.index == calls++ ? 0.0 : 1.0; };
  EXPECT_EQ(program.estimate(count, {.samples = 20001}).value().mean, 0);
  EXPECT_EQ(std::exchange(calls, 0), 20001U);
  const mg::Estimate stopped = program.estimate(
      count, {.samples = std::uint64_t{1} << 40, .on_progress = [](const mg::Progress&) { return false; }});
  EXPECT_EQ(stopped.samples(), calls);
}

TEST_F(HostCosts, MistakesAreErrorsAndTheProgramStaysUsable) {
  std::vector<float> draws(128), costs(64), few(31);
  std::vector<double> wide(128);
  const auto skip = [](const mg::Chunk&) {};
  expect_error([&] { program.estimate({std::span(costs), costs}, skip); },
               {"draws buffer has 64 elements; it must have 128"});
  expect_error([&] { program.estimate({std::span(draws), costs, draws}, skip); },
               {"draw_gradients buffer has 128", "has_draw_gradients"});
  expect_error([&] { program.estimate({std::span(draws), few}, skip); }, {"31 rows"});
  expect_error([&] { program.estimate({std::span(wide), wide}, skip); }, {"hold double"});
  expect_error([&] { program.estimate({std::span(draws), costs}, skip); },
               {"the cost is NaN in sample 0", "Fill every row"});
  expect_error([&] { program.estimate([](const mg::ExternalSample& s) { return s.index == 9000 ? HUGE_VAL : 1; }); },
               {"the cost is inf in sample 9000"});
  EXPECT_THROW(program.estimate([](const mg::ExternalSample&) -> double { throw std::domain_error("mine"); }),
               std::domain_error);
  EXPECT_EQ(program.estimate([](const mg::ExternalSample&) { return 2.0; }).value().mean, 2);

  const mg::ExternalProgram sloped =
      mg::compile_external([&] { return mg::Normal(loc[0], 1); }, {.has_draw_gradients = true});
  expect_error([&] { sloped.estimate([](const mg::ExternalSample&) { return 2.0; }); },
               {"a draw gradient is NaN in sample 0"});
  expect_error([&] { mg::compile_external([&] { return loc[0] + mg::standard_normal(); }); },
               {"parameter loc", "set has_draw_gradients"});
}

TEST(Simulate, GivesTheDrawsOfARunRowByRow) {
  const mg::Param mu("mu", 5.0);
  const auto draw = [&] { return floor(mu + mg::standard_normal()); };
  const std::vector<double> rows = mg::simulate([&] { return Vector{draw(), mu}; }, 100001, 7);
  ASSERT_EQ(rows.size(), 200002U);
  double total = 0;
  for (std::size_t k = 0; k < rows.size(); k += 2) total += rows[k] - rows[k + 1];
  const auto same = [&] { return stop_gradient(draw()) - 5; };
  EXPECT_NEAR(
      total / 100001,
      support::on_cpu(same, {.precision = Precision::float64}).estimate({.samples = 100001, .seed = 7}).value().mean,
      1e-12);
  expect_error([] { mg::simulate([] { return mg::Normal(0, -1); }, 10); }, {"scale is -1"});
  expect_error([] { mg::simulate([] { return mg::Normal(0, 1); }, std::uint64_t{1} << 40); }, {"the limit is"});
}

}  // namespace
