// An infinite slope that meets an exact 0.
#include "tests/support/support.hpp"

namespace {

ON_EVERY_SETUP(Roots);

TEST_P(Roots, TheDiagonalOfAKernel) {
  const mg::Param loc("loc", 0.0);
  const mg::Data x("x", {0.0, 0.5, 1.5});
  const auto matern = [&] {
    const Real length = mg::sample(mg::LogNormal(loc, 0.3));
    return mg::sum(3, [&](Int i) {
      const Vector r = sqrt(3 * square((x - x[i]) / length));
      return sum((1 + r) * exp(-r));
    });
  };
  expect_right(compile_pair(matern), {loc}, {std::nan(""), 2.54510639});
}

TEST_P(Roots, ACountThatMayBeZero) {
  const mg::Param variance("variance", 0.04);
  expect_right(compile_pair([&] { return sqrt(variance * mg::sample(mg::Poisson(2))); }), {variance},
               {0.08 * 3.17214441, 3.17214441});
}

TEST_P(Roots, AZeroThatNoParameterMovesHasNoSlope) {
  const mg::Data zero("zero", 0.0);
  expect_at([&](const Vector& x) { return x[0] + sqrt(x[0] * zero) + pow(zero / x[0], x[1]); }, {2, 0.3}, {2, 1, 0});
  expect_at([&](const Vector& x) { return x[0] + exp(0.5 * log(x[0] * zero)); }, {2}, {2, 1});
  expect_at(OF(x[0] + sqrt(max(x[0] - 3, 0)) + sqrt(x[0] - min(x[0], 5))), {2}, {2, 1});
}

TEST_P(Roots, ANormAtTheOriginHasASubgradient) {
  expect_at(OF(square(x[0] + x[1] - 1) + 0.5 * sqrt(sum(square(x))) + sqrt(dot(x, x))), {0, 0}, {1, -2, -2});
  expect_at(OF(x[0] + pow(square(x[0] - x[1]), 0.75)), {3, 3}, {3, 1, 0});
}

TEST_P(Roots, ATrueSingularityStillStops) {
  for (const Function& f : std::vector<Function>{OF(sqrt(x[0])), OF(pow(x[0] * x[1], 0.3)), OF(sqrt(x[0] + x[1] - 1))})
    support::expect_error([&] { evaluate_at(f, {0, 1}); }, {"roots_test.cpp:", "its slope there is infinite"});
}

TEST_P(Roots, ASlopeThatALaterZeroHidesIsNeverSilentlyLost) {
  // Its derivative is 1, and inf * 0 = 0 would give 0.
  const mg::Param v("v", 0.0);
  for (const bool in_sample : {false, true}) {
    const mg::Program program = compile([&] { return square(sqrt(in_sample ? support::per_sample(v) : Real(v))); });
    try {
      EXPECT_TRUE(support::has_warning(program.estimate({.samples = 8}), "sqrt is of a 0 that a parameter moves"));
    } catch (const mg::Error& error) {
      EXPECT_NE(std::string(error.what()).find("sqrt(0)"), std::string::npos) << error.what();
    }
  }
}

class Heston : public testing::Test {
 protected:
  mg::Real call() const {
    const double dt = 0.01, rho = -0.7;
    using State = std::tuple<Real, Real>;
    const State last = mg::fold(100, State(0, start), [&](Int, const State& state) {
      const auto& [x, v] = state;
      const Real a = mg::standard_normal(), b = mg::standard_normal();
      const Real plus = has_floor ? max(v, 0.002) : max(v, 0), root = sqrt(plus * dt);
      return State(x - plus / 2 * dt + root * (rho * a + std::sqrt(1 - rho * rho) * b),
                   v + 0.5 * (0.04 - plus) * dt + vol_of_vol * root * a);
    });
    return max(100 * exp(std::get<0>(last)) - 100, 0);
  }
  double difference(const mg::Program& program) {
    const auto value_at = [&](double v) { return start.set(v), program.estimate({.samples = 1 << 20}).value().mean; };
    return (value_at(0.042) - value_at(0.038)) / 0.004;
  }

  mg::Param<Real> start{"start", 0.04};
  mg::Data<Real> vol_of_vol{"vol_of_vol", 1.0};
  bool has_floor = false;
};

TEST_F(Heston, BelowTheFellerConditionTheWarningNamesTheRoot) {
  const mg::Program program = support::on_cpu([&] { return call(); });
  for (unsigned seed = 0; seed < 20; ++seed) {
    const mg::Estimate e = program.estimate({.samples = 256U << (seed % 9), .seed = seed});
    for (const char* part : {"roots_test.cpp:", "square root", "variance is infinite"})
      EXPECT_TRUE(support::has_warning(e, part)) << e;
    EXPECT_FALSE(support::has_warning(e, "more samples")) << e;
  }
  vol_of_vol.set(0.1);
  EXPECT_TRUE(program.estimate().warnings().empty());
}

TEST(SquareRootDiffusion, IsNamedHoweverItIsKeptPositive) {
  const mg::Param start("start", 0.04);
  const std::vector<Real (*)(Real)> roots{[](Real v) { return sqrt(abs(v)); },
                                          [](Real v) { return pow(max(v, 1e-8), 0.5); },
                                          [](Real v) { return select_continuous(v > 0, sqrt(v), 0); }};
  for (const auto root : roots) {
    const auto step = [&](Int, Real v) { return v + 0.01 * (0.04 - v) + 0.1 * root(v) * mg::standard_normal(); };
    const mg::Estimate e = support::on_cpu([&] { return max(mg::fold(100, start, step), 0); }).estimate();
    EXPECT_TRUE(support::has_warning(e, "variance is infinite")) << e;
  }
}

TEST_F(Heston, BothRemediesWork) {
  EXPECT_NEAR(difference(support::on_cpu([&] { return call(); })), 63.28, 1.72);
  has_floor = true;
  start.set(0.04);
  const mg::Program program = support::on_cpu([&] { return call(); });
  const mg::Estimate e = program.estimate({.samples = 1 << 20});
  EXPECT_TRUE(e.warnings().empty()) << e;
  EXPECT_NEAR(e.grad(start).mean, difference(program), 2) << e;
}

}  // namespace
