#include "tests/support/support.hpp"

namespace {

using support::expect_error;

ON_EVERY_SETUP(DrawGroups);

/// The value of f at x, and its slope by differences.
std::vector<double> with_slope(const std::function<double(double)>& f, double x) {
  return {f(x), (f(x + 1e-4) - f(x - 1e-4)) / 2e-4};
}

/// E g(the bound of two draws), for the guide Normal(loc, scale) and the joint Normal(target, 0.5).
double two_normals(double loc, double scale, double target, const std::function<double(double)>& g = std::identity()) {
  const auto weight = [&](double e) {
    return 2 * scale * std::exp(e * e / 2 - 2 * std::pow(loc + scale * e - target, 2));
  };
  double sum = 0;
  for (int i = -120; i <= 120; ++i) {
    for (int j = -120; j <= 120; ++j)
      sum += std::exp(-(i * i + j * j) / 800.0) * g(std::log((weight(i / 20.0) + weight(j / 20.0)) / 2));
  }
  return sum / (800 * std::acos(-1.0));
}

/// The same for three draws from Bernoulli(p), and the joint exp(2 z).
double three_coins(double p, const std::function<double(double)>& g = std::identity()) {
  double sum = 0;
  for (int ones = 0; ones <= 3; ++ones)
    sum += (ones % 3 == 0 ? 1 : 3) * std::pow(p, ones) * std::pow(1 - p, 3 - ones) *
           g(std::log((ones * std::exp(2) / p + (3 - ones) / (1 - p)) / 3));
  return sum;
}

TEST_P(DrawGroups, TheBoundOfContinuousDrawsIsRightWhetherOrNotTheCostIsLinearInIt) {
  const mg::Param loc("loc", 0.2), scale("scale", 0.8), target("target", 0.7);
  for (const bool is_squared : {false, true}) {
    const auto g = [&](auto x) { return is_squared ? x * x : 3 * x; };
    const auto model = [&] {
      return g(mg::vi::importance_weighted(2, mg::Normal(loc, scale),
                                           [&](Real z) { return mg::Normal(target, 0.5).log_prob(z); }));
    };
    const std::vector<double> in_loc = with_slope([&](double x) { return two_normals(x, 0.8, 0.7, g); }, 0.2);
    const double in_scale = with_slope([&](double x) { return two_normals(0.2, x, 0.7, g); }, 0.8)[1];
    expect_right(compile_pair(model), {loc, scale, target}, {in_loc[0], in_loc[1], in_scale, -in_loc[1]});
  }
}

TEST_P(DrawGroups, TheBoundOfDiscreteDrawsIsRightWhetherOrNotTheCostIsLinearInIt) {
  const mg::Param p("p", 0.3);
  for (const bool is_squared : {false, true}) {
    const auto g = [&](auto x) { return is_squared ? x * x : x; };
    const auto model = [&] {
      return g(mg::vi::importance_weighted(3, mg::Bernoulli::from_prob(p), [](Int z) { return Real(2 * z); }));
    };
    expect_right(compile_pair(model), {p}, with_slope([&](double x) { return three_coins(x, g); }, 0.3));
  }
}

TEST_P(DrawGroups, AnAverageHoldsForMixedDrawsInLoops) {
  const mg::Param p("p", 0.3), loc("loc", 1.0);
  const auto body = [&] {
    const Real ones = mg::sum(2, [&](Int) { return Real(mg::sample(mg::Bernoulli::from_prob(p))); });
    return square(mg::sample(mg::Normal(loc * ones, 1)));  // 1 + loc^2 (2 p + 2 p^2)
  };
  expect_right(compile_pair([&] { return mg::sum(2, [&](Int) { return mg::vi::average(3, body); }); }), {p, loc},
               {3.56, 6.4, 3.12});
}

TEST(DrawGroup, TheDoublyReparameterisedGradientHasNoVarianceAtThePosterior) {
  const mg::Param shape("shape", 2.0);
  const mg::Param loc("loc", std::vector{1.0, -1.0});
  const mg::Program program = support::on_cpu([&] {
    return mg::vi::importance_weighted(4, mg::Gamma(shape, 3), [](Real z) { return mg::Gamma(2, 3).log_prob(z); }) +
           mg::vi::importance_weighted(4, mg::DiagonalNormal(loc, {1, 2}),
                                       [](const Vector& z) { return mg::DiagonalNormal({1, -1}, {1, 2}).log_prob(z); });
  });
  for (const mg::Statistic& s : support::flatten(program.estimate({.samples = 256}), {shape, loc}))
    EXPECT_LT(std::abs(s.mean) + s.std_error, 1e-5);
}

TEST(DrawGroup, TheEdgeOfASupportKeepsTheDoublyReparameterisedGradient) {
  const mg::Param a("a", 0.6);
  const auto expect_as_plain = [&](const auto& guide) {
    const auto log_joint = [](Real z) { return mg::Gamma(2, 2).log_prob(z); };
    const auto log_weight = [&] {
      const auto [z, log_density] = mg::sample_with_log_prob(guide());
      return log_joint(z) - log_density;
    };
    const mg::Program own = support::on_cpu([&] { return mg::vi::importance_weighted(8, guide(), log_joint); });
    const mg::Statistic found = own.estimate().grad(a);
    const mg::Statistic plain = support::on_cpu([&] { return mg::vi::importance_weighted(8, log_weight); })
                                    .estimate({.samples = 1 << 19, .seed = 1})
                                    .grad(a);
    EXPECT_NEAR(found.mean, plain.mean, 5 * std::hypot(found.std_error, plain.std_error));
    EXPECT_EQ(own.draws().at(0).estimator, Estimator::pathwise);
  };
  expect_as_plain([&] { return mg::Gamma(5 * a, 2); });
  expect_as_plain([&] { return mg::Exponential(a); });
  expect_as_plain([&] { return mg::LogNormal(a, a); });
}

TEST(DrawGroup, AJumpInTheJointGetsThePlainGradient) {
  const mg::Param loc("loc", 0.0);
  const mg::Program program = support::on_cpu([&] {
    return mg::vi::importance_weighted(1, mg::Normal(loc, 1), [](Real z) { return select(z > 0, 1.0, 0.0); });
  });
  support::expect_unbiased(program, {loc}, {1.9189385, 0.3989423});
}

TEST(DrawGroup, ADatumsOwnLevelAddsNoVariance) {
  const mg::Param p("p", 0.3);
  const auto variance = [&](double spread, bool is_bound) {
    const mg::Program program = support::on_cpu([&] {
      const Real level = spread * mg::standard_normal();
      const auto body = [&] { return level + mg::sample(mg::Bernoulli::from_prob(p)); };
      return is_bound ? mg::vi::importance_weighted(4, body) : mg::vi::average(4, body);
    });
    return support::variances(program, {p}, 1 << 12, 4)[1].mean;
  };
  for (const bool is_bound : {false, true}) EXPECT_NEAR(variance(100, is_bound) / variance(0, is_bound), 1, 0.01);
}

TEST(DrawGroup, RefusesBadBodiesAndCounts) {
  const auto refused = [](const support::Model& model, const std::string& part) {
    expect_error([&] { support::on_cpu(model).estimate(); }, {part});
  };
  refused([] { return mg::vi::average(0, [] { return Real(1); }); }, "0 draws");
  refused([] { return mg::vi::average(2, [] { return mg::add_cost(1), Real(1); }); }, "adds a cost");
  refused(
      [] {
        return mg::vi::importance_weighted(2, mg::Normal(0, 1), [](Real z) { return mg::Exponential(1).log_prob(z); });
      },
      "a log weight is -inf");
}

}  // namespace
