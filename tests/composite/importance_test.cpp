#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::phi;
using support::upper_tail;

ON_EVERY_SETUP(Importance);

constexpr double one_in_ten_thousand = 3.719016485455709;

/// The value, and its derivative in the mean, to within five errors. Those are a tenth of plain sampling's at most.
void expect_a_hundredfold_gain(const mg::Program& program, const mg::Param<Real>& mean) {
  constexpr double z = one_in_ten_thousand, samples = 1 << 16;
  const mg::Estimate e = program.estimate({.samples = 1 << 16});
  EXPECT_NEAR(e.value().mean, 1e-4, 5 * e.value().std_error);
  EXPECT_NEAR(e.grad(mean).mean, phi(z), 5 * e.grad(mean).std_error);
  EXPECT_LT(std::pow(e.value().std_error, 2) * samples, 1e-4 / 100);
  EXPECT_LT(std::pow(e.grad(mean).std_error, 2) * samples, (z * phi(z) + 1e-4) / 100);  // the score function's
  EXPECT_TRUE(e.warnings().empty()) << e;
}

TEST_P(Importance, AProposalGainsOnARareEvent) {
  const mg::Param mean("mean", 0.0);
  const Pair programs = compile_pair([&] {
    return select(mg::importance::sample(mg::Normal(mean, 1), mg::Normal(4, 1)) > one_in_ten_thousand, 1.0, 0.0);
  });
  expect_agreement(programs, {mean});
  if (is_fast()) expect_a_hundredfold_gain(programs.own, mean);
}

TEST_P(Importance, AShiftGainsOnARareEvent) {
  if (!is_fast()) GTEST_SKIP() << "The pilot takes too many samples for this back end.";
  const mg::Param mean("mean", 0.0);
  for (const mg::Jumps jumps : {mg::Jumps::automatic, mg::Jumps::boundary}) {
    for (const int steps : {1, 64}) {
      const auto model = [&] {
        const Real end =
            mg::sum(steps, [&](Int) { return mg::sample(mg::Normal(mean / steps, std::sqrt(1.0 / steps))); });
        return select(end > one_in_ten_thousand, 1.0, 0.0);
      };
      expect_a_hundredfold_gain(compile(model, {.jumps = jumps, .shift_normals = true}), mean);
    }
  }
}

TEST_P(Importance, AShiftChangesNoMean) {
  const mg::Param mu("mu", 0.2), p("p", 0.4);
  const mg::Output spread("spread");
  const auto model = [&] {
    const auto step = [&](Int, Bool) {
      mg::add_cost(exp(mg::sample(mg::Normal(mu, 0.5))));
      return mg::sample(mg::Bernoulli::from_prob(p)) > 0.5;
    };
    mg::fold_until(40, Bool(false), [](Bool done) { return done; }, step);
    spread.record(mg::across::variance(mu * sum(mg::bridged_normals(4))));
    return Real(1);
  };
  const mg::Program program = compile(model, {.shift_normals = true});
  const double each = std::exp(0.325);
  if (!is_fast()) {
    const mg::Statistic value = program.estimate({.samples = 256}).value();
    EXPECT_NEAR(value.mean, 1 + each / 0.4, 5 * value.std_error);
    return;
  }
  support::expect_unbiased(program, {mu, p}, {1 + each / 0.4, each / 0.4, -each / 0.16});
  support::expect_unbiased(program, support::Reader::of_outputs({spread}, {mu}), {0.16, 1.6});
}

TEST_P(Importance, ParametersMayBeInBothDistributionsAndInLoops) {
  const mg::Param mu("mu", 0.3), p("p", 0.1), wide("wide", 1.3);
  const auto model = [&] {
    return mg::sum(2, [&](Int) {
      const Real x = mg::importance::sample(mg::Normal(mu, 1), mg::StudentT(5, 2 * mu, wide));
      return square(x) + 10 * mg::importance::sample(mg::Bernoulli::from_prob(p), mg::Bernoulli::from_prob(2 * p));
    });
  };
  expect_right(compile_pair(model), {mu, p, wide}, {4.18, 1.2, 20, 0});
}

TEST_P(Importance, ATargetMayHaveANarrowerSupportThatMoves) {
  const mg::Param high("high", 2.0);
  const auto model = [&] { return sqrt(mg::importance::sample(mg::Uniform(0, high), mg::Normal(1, 1))); };
  expect_right(compile_pair(model), {high}, {2 * std::sqrt(2.0) / 3, 1 / (3 * std::sqrt(2.0))});
}

TEST(ImportanceWeights, ServeQuantilesAndSecondDerivatives) {
  const mg::Param mean("mean", 0.0);
  const auto far = [&] { return mg::importance::sample(mg::Normal(mean, 1), mg::Normal(4, 1)); };
  const mg::Estimate e = mg::compile([&] { return mg::across::quantile(far(), 0.9999); }).estimate();
  EXPECT_NEAR(e.value().mean, one_in_ten_thousand, 5 * e.value().std_error);
  EXPECT_LT(e.value().std_error, 0.004);
  EXPECT_NEAR(e.grad(mean).mean, 1, 5 * e.grad(mean).std_error);
  const support::Reader read = support::Reader::with_hessian({mean});
  const std::vector exact{1e4 * (phi(4) - 4 * upper_tail(4)), 1e4 * upper_tail(4), 1e4 * phi(4)};
  support::expect_unbiased(mg::compile([&] { return 1e4 * max(far() - 4, 0); }, {.hessian = {mean}}), read, exact);
  const auto plain = [&] { return 1e4 * max(mg::sample(mg::Normal(mean, 1)) - 4, 0); };
  support::expect_unbiased(mg::compile(plain, {.hessian = {mean}, .shift_normals = true}), read, exact);
}

TEST(ImportanceWeights, LeaveAloneWhatTheirDrawDoesNotReach) {
  const mg::Output rare("rare"), common("common");
  const mg::Estimate e =
      mg::compile([&] {
        rare.record(select(mg::importance::sample(mg::Normal(0, 1), mg::Normal(4, 1)) > 4, 1.0, 0.0));
        common.record(mg::standard_uniform());
      }).estimate();
  EXPECT_NEAR(e.output(common).value().std_error * 256, std::sqrt(1.0 / 12), 0.05);
  EXPECT_NEAR(e.output(rare).value().mean, upper_tail(4), 5 * e.output(rare).value().std_error);
}

TEST(ImportanceWeights, AShiftFollowsTheInputsAndNotTheSplit) {
  mg::Data level("level", 3.0);
  const mg::Program program =
      support::on_cpu([&] { return select(mg::standard_normal() * level > 9, 1.0, 0.0); }, {.shift_normals = true});
  const mg::Estimate before = program.estimate();
  level.set(-3);
  const mg::Estimate after = program.estimate();
  EXPECT_NEAR(after.value().mean, upper_tail(3), 5 * after.value().std_error);
  EXPECT_LT(after.value().std_error, 1.5 * before.value().std_error);
  level.set(3);
  const std::vector shares{program.estimate_share(0, 2, {.threads = 1}), program.estimate_share(1, 2)};
  support::expect_identical(before, program.merge(shares), {});
  level.set(1);
  EXPECT_TRUE(support::has_warning(program.estimate(), "found no shift"));
}

TEST(ImportanceWeights, WarnWhenTheyDegenerate) {
  const auto model = [] {
    return mg::sum(40, [](Int) { return square(mg::importance::sample(mg::Normal(0, 1), mg::Normal(0.7, 1))); });
  };
  EXPECT_TRUE(support::has_warning(mg::compile(model).estimate(), "importance weights have degenerated"));
}

TEST(ImportanceWeights, MistakesAreNamed) {
  const auto refuses = [](const support::Model& model, const std::string& part, bool shifts = false) {
    expect_error([&] { mg::compile(model, {.shift_normals = shifts}).estimate(); }, {part});
  };
  refuses([] { return mg::importance::sample(mg::Normal(0, 1), mg::Exponential(1)); },
          "low end of the proposal's support is 0");
  refuses([] { return mg::importance::sample(mg::Exponential(1), mg::Uniform(0, 9)); },
          "high end of the proposal's support is 9");
  refuses([] { return mg::importance::sample(mg::Exponential(1), mg::Bernoulli::from_prob(0.5)); }, "is discrete");
  refuses([] { return mg::importance::sample(mg::Bernoulli::from_prob(0.5), mg::Bernoulli::from_prob(1)); },
          "proposal cannot draw is 1");
  refuses([] { return mg::standard_uniform(); }, "no normal noise", true);
  refuses([] { return mg::across::quantile(mg::standard_normal(), 0.5); }, "used with shift_normals", true);
}

}  // namespace
