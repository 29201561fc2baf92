#include <sstream>

#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::Reader;

ON_EVERY_SETUP(Outputs);

/// Calls and digitals on one normal price.
struct Strip {
  mg::Param<Real> mean{"mean", 1.0}, sd{"sd", 0.5};
  mg::Output calls{"calls"}, digital{"digital"};
  std::vector<double> strikes{0.5, 1, 1.25, 1.5};

  Real price() const { return mg::sample(mg::Normal(mean, sd)); }
  void record_calls(Real x) const { calls.record(max(x - Vector(mg::Data("strikes", strikes)), 0)); }
  std::vector<double> exact_calls() const {
    std::vector<double> all;
    for (const double strike : strikes) {
      const double z = (strike - 1) / 0.5;
      all.insert(all.end(),
                 {0.5 * (support::phi(z) - z * support::upper_tail(z)), support::upper_tail(z), support::phi(z)});
    }
    return all;
  }
  static std::vector<double> exact_digital() {
    return {support::upper_tail(1), support::phi(1) / 0.5, support::phi(1) / 0.5};
  }
};

std::vector<double> one_after_another(std::vector<double> first, const std::vector<double>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST_P(Outputs, EachHasItsOwnGradient) {
  for (const mg::Jumps jumps : {mg::Jumps::automatic, mg::Jumps::boundary}) {
    const Strip s;
    const auto model = [&] {
      const Real x = s.price();
      s.record_calls(x);
      s.digital.record(select(x > 1.5, 1.0, 0.0));
      return square(x);
    };
    const Pair programs = compile_pair(model, {.jumps = jumps});
    expect_right(programs, Reader::of_outputs({s.calls, s.digital}, {s.mean, s.sd}),
                 one_after_another(s.exact_calls(), Strip::exact_digital()));
    expect_right(programs, {s.mean, s.sd}, {1.25, 2, 1});
  }
}

TEST_P(Outputs, ShareScoredAndEnumeratedDrawsInLoops) {
  for (const auto& [estimator, sampling] : {std::pair(Estimator::score, mg::Sampling::independent),
                                            {Estimator::score, mg::Sampling::antithetic},
                                            {Estimator::score, mg::Sampling::sobol},
                                            {Estimator::enumerate, mg::Sampling::independent}}) {
    const mg::Param p("p", 0.3), gain("gain", 2.0);
    const mg::Output total("total"), moments("moments");
    const auto model = [&, estimator = estimator] {
      const Real heads = mg::sum(3, [&](Int) { return mg::sample(mg::Bernoulli::from_prob(p), estimator); });
      total.record(gain * heads + mg::standard_normal());
      moments.record(Vector{heads + 100, square(heads)});
      return Real(0);
    };
    expect_right(compile_pair(model, {.sampling = sampling}), Reader::of_outputs({total, moments}, {p, gain}),
                 {1.8, 6, 0.9, 100.9, 3, 0, 1.44, 6.6, 0});
  }
}

TEST_P(Outputs, OfALoopThatEndsEarly) {
  const mg::Param p("p", 0.4);
  const mg::Output tries("tries");
  const auto model = [&] {
    const auto [count, done] = mg::fold_until(
        60, std::tuple{Real(0), false}, [](auto state) { return std::get<1>(state); },
        [&](Int, auto state) {
          return std::tuple{std::get<0>(state) + 1, mg::sample(mg::Bernoulli::from_prob(p)) > 0.5};
        });
    tries.record(Vector{count, select(count > 1.5, 1.0, 0.0)});
    return Real(0);
  };
  expect_right(compile_pair(model), Reader::of_outputs({tries}, {p}), {2.5, -6.25, 0.6, -1});
}

TEST_P(Outputs, WithManyParametersGoBackward) {
  const mg::Param w("w", std::vector<double>(8, 0.5));
  const mg::Output powers("powers");
  const auto model = [&] {
    const Real x = dot(w, mg::standard_normal(8) + 1);
    powers.record(Vector{x, square(x)});
    return Real(0);
  };
  const Pair programs = compile_pair(model);
  EXPECT_NE(programs.own.explain().find("2 passes of the samples for output powers"), std::string::npos);
  std::vector<double> exact(18, 1);
  exact[0] = 4;
  exact[9] = 18;
  std::fill(exact.begin() + 10, exact.end(), 9);
  expect_right(programs, Reader::of_outputs({powers}, {w}), exact);
}

TEST_P(Outputs, ValueOnlyOnesMayHaveAnyJump) {
  const mg::Param level("level", 0.5);
  const mg::Output accuracy("accuracy", {.value_only = true}), rounded("rounded", {.value_only = true});
  const auto model = [&] {
    const Real k = mg::sample(mg::Poisson(2));
    accuracy.record(select(k > level, 1.0, 0.0));
    rounded.record(floor(Vector{k + level, 3 * level}));
    return level * k;
  };
  const Pair programs = compile_pair(model);
  expect_right(programs, Reader::of_outputs({accuracy, rounded}, {}), {1 - std::exp(-2), 2, 1});
  expect_error([&] { programs.own.estimate({.samples = 64}).output(accuracy).grad(level); },
               {"accuracy", "value_only"});

  const Pair whole =
      compile_pair([&] { return select(mg::sample(mg::Poisson(2)) > level, 1.0, 0.0); }, {.value_only = true});
  expect_right(whole, {}, {1 - std::exp(-2)});
  expect_error([&] { whole.own.estimate({.samples = 64}).grad(level); }, {"a program", "value_only"});
  expect_error([&] { mg::minimize(whole.own); }, {"value_only"});
}

TEST(OutputResults, AJumpInOneChangesNoBitOfAnother) {
  const Strip s;
  const mg::Program alone = mg::compile([&] { s.record_calls(s.price()); });
  const mg::Program beside = mg::compile([&] {
    const Real x = s.price();
    s.record_calls(x);
    s.digital.record(select(x > 1.5, 1.0, 0.0));
  });
  support::expect_identical(alone.estimate(), beside.estimate(), Reader::of_outputs({s.calls}, {s.mean, s.sd}));
  ASSERT_EQ(beside.draws().size(), 2U);
  EXPECT_EQ(beside.draws()[1].estimator, Estimator::score);
  EXPECT_TRUE(beside.draws()[1].reason.starts_with("for output digital"));
}

TEST(OutputResults, HaveCovariancesAndPairedDifferences) {
  const mg::Param a("a", 1.0);
  const mg::Output pair("pair");
  const mg::Program program = mg::compile([&] {
    const Real x = mg::standard_normal();
    pair.record(Vector{a * (3 + x), square(a) * (1 + x + 0.1 * mg::standard_normal())});
  });
  const mg::Estimate e = program.estimate({.samples = 1 << 20});
  const mg::Estimate first = e.output(pair, 0), second = e.output(pair, 1);
  EXPECT_DOUBLE_EQ(e.covariance(pair, 0, 0), std::pow(first.value().std_error, 2));
  EXPECT_NEAR(e.covariance(pair, 0, 1) * (1 << 20), 1, 0.4);
  const mg::Statistic gap = first.minus(second).value();
  EXPECT_NEAR(gap.std_error * 1024, 0.1, 0.02);
  EXPECT_NEAR(std::pow(gap.std_error, 2),
              e.covariance(pair, 0, 0) + e.covariance(pair, 1, 1) - 2 * e.covariance(pair, 0, 1), 1e-14);
  const Reader difference(
      [&](const mg::Estimate& run) { return support::flatten(run.output(pair, 0).minus(run.output(pair, 1)), {a}); });
  EXPECT_NEAR(support::coverage(program, difference, {2, 1}, 1024), 0.945, 0.025);
}

TEST(OutputResults, TwoRunsOnOneSeedArePaired) {
  mg::Param mu("mu", 1.0);
  const mg::Program program = mg::compile([&] { return square(mg::sample(mg::Normal(mu, 1))); });
  const mg::Estimate before = program.estimate({.keep_batches = true});
  mu.set(1.01);
  const mg::Statistic gain = program.estimate({.keep_batches = true}).minus(before).value();
  EXPECT_NEAR(gain.mean, 0.0201, 5 * gain.std_error);
  EXPECT_LT(gain.std_error, before.value().std_error / 50);
  expect_error([&] { program.estimate().minus(before); }, {"keep_batches"});
  expect_error([&] { program.estimate({.samples = 100, .keep_batches = true}).covariance_with(before); },
               {"100 and 65536"});
}

TEST(OutputResults, ControlVariatesServeThemAll) {
  const mg::Param mu("mu", 0.0);
  const mg::Output shifted("shifted");
  const mg::Estimate e = mg::compile([&] {
                           const Real x = mg::sample(mg::Normal(mu, 1));
                           mg::add_control(x, mu);
                           shifted.record(Vector{x + 0.01 * square(x), 2 - x});
                         }).estimate();
  EXPECT_LT(e.output(shifted, 0).value().std_error, 0.02 / 256);
  EXPECT_NEAR(e.output(shifted, 0).value().mean, 0.01, 3e-4);
  EXPECT_NEAR(e.output(shifted, 1).grad(mu).mean, -1, 1e-6);
}

TEST(OutputResults, ArePrintedAndMeetATarget) {
  const Strip s;
  const mg::Program program = mg::compile([&] { s.record_calls(s.price()); });
  const auto [e, met] = program.estimate_until({.relative_error = 0.01});
  EXPECT_TRUE(met);
  for (const mg::Statistic& x : Reader::of_outputs({s.calls}, {s.mean, s.sd})(e)) EXPECT_LE(x.std_error, 0.01 * x.mean);
  EXPECT_TRUE(e.warnings().empty());
  std::ostringstream text;
  text << e;
  EXPECT_NE(text.str().find("\ncalls[3] "), std::string::npos);
  EXPECT_EQ(text.str().find("\nvalue"), std::string::npos);
}

TEST(OutputResults, WarnOfAnEventThatWasNeverDrawn) {
  Strip s;
  s.strikes = {1, 9};
  const mg::Program program = mg::compile([&] { s.record_calls(s.price()); });
  EXPECT_TRUE(support::has_warning(program.estimate(), "the value of output calls[1]"));
  EXPECT_FALSE(program.estimate_until({.std_error = 0.1}).met);
}

TEST(OutputResults, AStoppedRunSaysSoAndIsStillRight) {
  const Strip s;
  const mg::Program program = mg::compile([&] {
    const Real x = s.price();
    s.digital.record(select(x > 1.5, 1.0, 0.0));
    return x;
  });
  std::uint64_t last = 0;
  const auto until_late = [&](const mg::Progress& p) {
    EXPECT_GE(p.done, std::exchange(last, p.done));
    return p.done < p.total / 8 * 5;
  };
  const mg::Estimate e = program.estimate({.samples = 1 << 22, .on_progress = until_late});
  EXPECT_TRUE(support::has_warning(e, "stopped after"));
  EXPECT_NEAR(e.output(s.digital).value().mean, support::upper_tail(1), 5 * e.output(s.digital).value().std_error);
  const Reader read = Reader::of_outputs({s.digital}, {s.mean});
  support::expect_identical(program.estimate({.on_progress = [](const mg::Progress&) { return true; }}),
                            program.estimate(), read);
}

TEST(OutputResults, AreLoggedInTraining) {
  const mg::Param mu("mu", 0.0);
  const mg::Output right("right", {.value_only = true});
  const mg::Program program = mg::compile([&] {
    const Real x = mg::sample(mg::Normal(mu, 0.1));
    right.record(select(x > 1, 1.0, 0.0));
    return square(x - 2);
  });
  std::vector<double> shares;
  const auto log = [&](int, const mg::Estimate& e) { return shares.push_back(e.output(right).value().mean), true; };
  mg::minimize(program, {.method = mg::Adam{0.05}, .steps = 300, .on_step = log});
  EXPECT_NEAR(mu.get(), 2, 0.02);
  EXPECT_EQ(shares.front(), 0);
  EXPECT_EQ(shares.back(), 1);
}

TEST(OutputResults, MistakesAreNamed) {
  const Strip s;
  const mg::Program program = mg::compile([&] { s.record_calls(s.price()); });
  const mg::Estimate e = program.estimate({.samples = 64});
  expect_error([&] { e.output(s.digital); }, {"output digital was never recorded"});
  expect_error([&] { e.output(s.calls); }, {"calls has 4 elements"});
  expect_error([&] { e.output(s.calls, 4); }, {"is 4", "from 0 to 3"});
  expect_error([&] { e.covariance(s.calls, 0, -1); }, {"is -1"});
  expect_error([&] { e.value(); }, {"only records outputs"});
  expect_error([&] { mg::minimize(program); }, {"only records outputs"});
  expect_error([&] { program.estimate({.samples = 0}); }, {"samples is 0"});
  expect_error([&] { s.digital.record(1); }, {"outside a model"});
  const auto refuses = [](const std::function<void()>& model, const std::vector<std::string>& parts) {
    expect_error([&] { mg::compile(model).estimate(); }, parts);
  };
  refuses([&] { s.digital.record(1), s.digital.record(2); }, {"already recorded"});
  refuses([&] { mg::sum(3, [&](Int i) { return s.digital.record(i), Real(0); }); }, {"inside a loop"});
  refuses([&] { s.digital.record(floor(s.mean)); }, {"parameter mean", "for output digital", "value_only"});
  refuses([&] { s.digital.record(log(s.price())); }, {"is NaN", "for output digital"});
  refuses([&] { s.calls.record(Vector{1, log(s.price())}); }, {"is NaN", "for output calls"});
  refuses([&] { s.calls.record(s.price() * Vector(mg::Param("w", std::vector<double>(4096, 1)))); }, {"the limit"});
  expect_error([&] { mg::simulate([&] { return s.digital.record(1), Vector{s.price()}; }, 4); },
               {"only under compile"});
  const std::vector shares{mg::compile([&] { return s.price(); }).estimate_share(0, 1)};
  expect_error([&] { program.merge(shares); }, {"another model"});
}

TEST(OutputOfAnEnumeratedDraw, IsExactAndGivesNoWarning) {
  const mg::Param p("p", 0.7);
  const mg::Output heads("heads");
  const auto model = [&] { heads.record(Real(mg::sample(mg::Bernoulli::from_prob(p), Estimator::enumerate))); };
  const mg::Estimate e = mg::compile(model, {.device = mg::Device::cpu}).estimate();
  EXPECT_NEAR(e.output(heads).grad(p).mean, 1, 1e-12);
  EXPECT_TRUE(e.warnings().empty()) << e;
}

TEST_P(Outputs, KeepTheCostsOfALoopThatHasNoResult) {
  const mg::Param p("p", 0.7);
  const mg::Output both("both");
  const auto model = [&] {
    const Real x = mg::sample(mg::Bernoulli::from_prob(p), Estimator::enumerate) + mg::standard_normal();
    both.record(Vector{x, x * x});
    return x;
  };
  expect_right(compile_pair(model), support::Reader::of_outputs({both}, {p}), {0.7, 1, 1.7, 1});
}

}  // namespace
