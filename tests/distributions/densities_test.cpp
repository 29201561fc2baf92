// log_prob against Boost.Math, and entropy and kl_divergence against means of log_prob.
#include <algorithm>
#include <numbers>

#include "tests/support/laws.hpp"

namespace {

using support::Law;
using support::per_sample;

class Densities : public support::OnBackend {
 protected:
  /// The mean of the model, and its gradient, are 0.
  static void expect_vanishes(const support::Model& model, const mg::AnyParam& param) {
    expect_right(compile_pair(model), {param}, std::vector<double>(1 + param.size()));
  }

  /// `make(p)` is a vector distribution, and `a` and `b` are arguments for it.
  template <class Make>
  static void check_vector(Make make, const std::vector<double>& a, const std::vector<double>& b) {
    const mg::Param p("p", a);
    const auto model = [&] {
      const auto d = make(p), other = make(Vector(b));
      const auto [x, log_prob] = mg::sample_with_log_prob(d);
      return (d.entropy() + d.log_prob(x)) + 3 * (log_prob - other.log_prob(x) - kl_divergence(d, other));
    };
    expect_vanishes(model, p);
  }
};
INSTANTIATE_TEST_SUITE_P(On, Densities, testing::ValuesIn(support::every_fast_setup()), support::name_of);

TEST_P(Densities, MatchBoost) {
  for (const Law& law : support::laws()) {
    if (!law.log_prob) continue;
    mg::Data arguments("arguments", law.cases[0]);
    mg::Data point("point", 0.0);
    const mg::Program program = compile([&] { return law.log_prob(per_sample(Vector(arguments)), per_sample(point)); });
    for (const Law::Numbers& numbers : law.cases) {
      arguments.set(numbers);
      for (const double drawn : mg::simulate([&] { return law.draw(arguments).value; }, 12)) {
        const double x = static_cast<float>(drawn);
        const double exact = law.log_density(numbers, x);
        if (!std::isfinite(exact) || (x != 0 && std::abs(x) < 1e-30))
          continue;  // it rounded to the edge of the support
        // The error of one rounding in x is not the density's fault.
        const double step = is_single() ? 0x1p-23 : 0x1p-52;
        const double nudge = law.discrete && x > 1000 ? 1 / x : law.discrete ? 0 : 0x1p-30;
        const double moved =
            nudge == 0
                ? 0
                : std::abs(law.log_density(numbers, law.discrete ? x - 1 : x * (1 - nudge)) - exact) * (step / nudge);
        point.set(x);
        EXPECT_NEAR(program.estimate({.samples = 1}).value().mean, exact,
                    (is_single() ? 4e-6 : 1e-9) * (1 + std::abs(exact)) + 16 * moved)
            << law.name << testing::PrintToString(numbers) << " at " << x;
      }
    }
  }
}

TEST_P(Densities, GiveTheirEntropiesAndDivergences) {
  for (const Law& law : support::laws()) {
    SCOPED_TRACE(law.name);
    const mg::Param p("p", law.cases[0]);
    // A count of trials has no gradient.
    const auto arguments = [&]() -> Vector { return law.name == "Binomial" ? Vector{law.cases[0][0], p[1]} : p; };
    if (law.name.starts_with("UniformInt")) {
      EXPECT_NEAR(compile([&] { return law.entropy(p); }).estimate().value().mean, -law.log_density({}, 0), 1e-12);
      continue;
    }
    if (law.entropy) expect_vanishes([&] { return law.entropy(arguments()) + law.draw(arguments()).log_prob; }, p);
    if (!law.kl_divergence) continue;
    const auto model = [&] {
      const auto [x, log_prob] = law.draw(arguments());
      return log_prob - law.log_prob(Vector(law.cases[1]), x) - law.kl_divergence(arguments(), Vector(law.cases[1]));
    };
    expect_vanishes(model, p);
  }
}

TEST_P(Densities, OfVectorsGiveTheirEntropiesAndDivergences) {
  check_vector([](const Vector& p) { return mg::DiagonalNormal(p.slice(0, 2), p.slice(2, 2)); }, {1, -1, 0.5, 2},
               {0, 0.5, 1, 1.5});
  check_vector([](const Vector& p) { return mg::Dirichlet(p); }, {2, 3.5, 1.5}, {1, 2, 3});
  check_vector([](const Vector& p) { return mg::MultivariateNormal(p.slice(0, 2), mg::Matrix(2, 2, p.slice(2, 4))); },
               {1, -1, 1.5, 7, 0.5, 0.75}, {0, 0, 2, 0, -0.5, 1});
}

ON_EVERY_SETUP(VectorLaws);

TEST_P(VectorLaws, HaveTheRightMomentsUnderBothEstimators) {
  const mg::Param a("a", {2.0, 3.0, 1.0}), loc("loc", {1.0, -2.0});
  const mg::Param cholesky("cholesky", 2, 2, {1.5, 9.0, 0.5, 0.75});
  const auto model = [&] {
    const Vector z = mg::sample(mg::MultivariateNormal(loc, cholesky));
    return 36 * mg::sample(mg::Dirichlet(a))[0] + z[0] * z[1] + square(z[1] + 2);
  };
  for (const Estimator estimator : {Estimator::pathwise, Estimator::score}) {
    expect_right(compile_pair(model, {.estimator = estimator}), {a, loc, cholesky},
                 {12 - 2 + 0.75 + 0.25 + 0.5625, 4, -2, -2, -2, 1, 0.5, 0, 2.5, 1.5});
  }
}

TEST_P(VectorLaws, RelaxedAndSquashedDrawsHaveTheRightMomentsUnderBothEstimators) {
  const mg::Param p("p", {0.8, 0.5, -0.3, 0.7});
  const auto model = [&] {
    const Vector x = mg::sample(mg::RelaxedCategorical::from_logits(p[0], {p[1], p[2], 0}));
    const Real y = mg::sample(mg::RelaxedBernoulli::from_logit(p[0], p[1]));
    const Real t = mg::sample(mg::TanhNormal(p[2], p[3]));
    // Each transform is undone: the means are (p1 - p2) / p0, p1 / p0 and p2^2 + p3^2.
    return log(x[0] / x[1]) + min(max(log(y) - log1p(-y), -15), 15) + square((log1p(t) - log1p(-t)) / 2);
  };
  for (const Estimator estimator : {Estimator::pathwise, Estimator::score}) {
    const Pair programs = compile_pair(model, {.estimator = estimator});
    if (!is_single()) expect_agreement(programs, {p});  // undoing a sigmoid magnifies float32's rounding
    if (is_fast())
      support::expect_unbiased(programs.own, {p}, {1.3 / 0.8 + 0.58, -1.3 / 0.64, 2 / 0.8, -1 / 0.8 - 0.6, 1.4});
  }
}

TEST(Density, OfVectorsAtKnownPoints) {
  const auto at = [](const support::Model& model) {
    return support::on_cpu(model, {.precision = Precision::float64}).estimate({.samples = 1}).value().mean;
  };
  EXPECT_NEAR(at([] { return mg::Dirichlet({2, 3, 1}).log_prob({0.2, 0.5, 0.3}); }), std::log(60 * 0.2 * 0.25), 1e-12);
  // The whitened point is (1, -2).
  EXPECT_NEAR(at([] { return mg::MultivariateNormal({1, 0}, mg::Matrix(2, 2, {2, 9, 1, 0.25})).log_prob({3, 0.5}); }),
              -2.5 - std::log(std::numbers::pi), 1e-12);
  EXPECT_NEAR(at([] { return mg::RelaxedCategorical::from_logits(0.5, {1, 0}).log_prob({0.3, 0.7}); }),
              at([] { return mg::RelaxedBernoulli::from_logit(0.5, 1).log_prob(0.3); }), 1e-12);
}

TEST(Density, StraightThroughHasAHardValueAndTheRelaxedGradient) {
  const mg::Param logit("logit", 0.4);
  const auto run = [&](bool hard, bool as_vector) {
    return support::on_cpu([&] {
             if (as_vector) {
               const Vector x = mg::sample(mg::RelaxedCategorical::from_logits(0.5, {logit, 0}));
               return (hard ? straight_through(x) : x)[0];
             }
             const Real x = mg::sample(mg::RelaxedBernoulli::from_logit(0.5, logit));
             return hard ? straight_through(x) : x;
           })
        .estimate({.samples = 1 << 20});
  };
  for (const bool as_vector : {false, true}) {
    const mg::Estimate hard = run(true, as_vector);
    EXPECT_NEAR(hard.value().mean, 1 / (1 + std::exp(-0.4)), 5 * hard.value().std_error);
    EXPECT_NEAR(hard.grad(logit).mean, run(false, as_vector).grad(logit).mean, 1e-7);
  }
}

TEST(Density, EveryDistributionRefusesANaNArgument) {
  for (const Law& law : support::laws()) {
    for (int bad = 0; bad < std::ssize(law.cases[0]) && !law.name.starts_with("UniformInt"); ++bad) {
      SCOPED_TRACE(law.name + ", argument " + std::to_string(bad));
      const auto model = [&] {
        std::vector<Real> arguments(law.cases[0].begin(), law.cases[0].end());
        arguments[bad] = sqrt(per_sample(-1));
        return select(law.draw(Vector(arguments)).value > 0, 1, 0);
      };
      support::expect_error([&] { support::on_cpu(model).estimate(); }, {"laws.cpp:", "NaN", "it must be"});
    }
  }
}

}  // namespace
