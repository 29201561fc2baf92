// Distributions that are made of others, or that draw angles, counts by outcome or matrices.
#include <numbers>

#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"

namespace {

using support::expect_error;

ON_EVERY_SETUP(CompoundLaws);

TEST_P(CompoundLaws, AMixtureHasItsGradientInWeightsAndComponents) {
  const mg::Param logits("logits", std::vector{0.0, std::log(3.0)}), gap("gap", std::vector{2.0});
  for (const Estimator estimator : {Estimator::automatic, Estimator::score, Estimator::enumerate}) {
    const auto model = [&] {
      return square(mg::sample(mg::Mixture(logits, [&](Int k) { return mg::Normal(gap[0] * k, 1); }), estimator));
    };
    expect_right(compile_pair(model), {logits, gap}, {4, -0.75, 0.75, 3});
  }
}

TEST_P(CompoundLaws, AMixtureHasItsDensityAndCdf) {
  for (const int count : {2, 10}) {
    const auto law = [count] {
      return mg::Mixture(Vector::filled(count, 1), [](Int k) { return mg::Normal(k % 2, 1); });
    };
    const double density = (support::phi(0.25) + support::phi(0.75)) / 2;
    expect_at([&](const Vector& x) { return law().log_prob(x[0]); }, {0.25},
              {std::log(density), (0.75 * support::phi(0.75) - 0.25 * support::phi(0.25)) / 2 / density});
    expect_at([&](const Vector& x) { return law().cdf(x[0]); }, {0.25},
              {(support::upper_tail(-0.25) + support::upper_tail(0.75)) / 2, density});
  }
}

TEST_P(CompoundLaws, VonMisesHasItsMomentsAndDensity) {
  for (const double kappa : {0.5, 3.0, 40.0}) {
    const mg::Param loc("loc", 2.5), concentration("concentration", kappa);
    const double ratio = std::cyl_bessel_i(1, kappa) / std::cyl_bessel_i(0, kappa);
    const auto model = [&] {
      const Real x = mg::sample(mg::VonMises(loc, concentration));
      return select(abs(x) < 3.1416, cos(x), 1e6);
    };
    expect_right(compile_pair(model), {loc, concentration},
                 {ratio * std::cos(2.5), -ratio * std::sin(2.5), (1 - ratio / kappa - ratio * ratio) * std::cos(2.5)});
    expect_at(
        OF(mg::VonMises(0, x[0]).log_prob(1)), {kappa},
        {kappa * std::cos(1) - std::log(2 * std::numbers::pi * std::cyl_bessel_i(0, kappa)), std::cos(1) - ratio});
  }
}

TEST_P(CompoundLaws, MultinomialHasItsMomentsAndMass) {
  const mg::Param probs("probs", std::vector{0.2, 0.3, 0.5});
  const auto model = [&] {
    const Vector x = mg::sample(mg::Multinomial::from_probs(40, probs));
    return select(sum(x) == 40, x[0] * x[1] / 1560, 1e3);  // its mean is p0 p1 / (p0 + p1 + p2)^2
  };
  expect_right(compile_pair(model), {probs}, {0.06, 0.18, 0.08, -0.12});
  expect_at(OF(mg::Multinomial::from_probs(4, x).log_prob({1, 0, 3})), {0.2, 0.3, 0.5}, {std::log(0.1), 1, -4, 2});
}

TEST_P(CompoundLaws, OrderedLogisticHasItsMasses) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const double low = sigmoid(1.5), high = sigmoid(-0.5), mass = low - high;
  const double at_low = low * (1 - low), at_high = high * (1 - high);
  expect_at(OF(mg::OrderedLogistic(x[0], x.slice(1, 2)).log_prob(1)), {0.5, -1, 1},
            {std::log(mass), (at_low - at_high) / mass, -at_low / mass, at_high / mass});
  const mg::Param predictor("predictor", 0.5);
  expect_right(compile_pair([&] { return Real(mg::sample(mg::OrderedLogistic(predictor, {-1, 1}))); }), {predictor},
               {low + high, at_low + at_high});
}

TEST_P(CompoundLaws, EachLkjCorrelationHasItsVariance) {
  const mg::Param eta("eta", 1.5);
  for (const Estimator estimator : {Estimator::pathwise, Estimator::score}) {
    const auto model = [&] {
      const mg::Matrix factor = mg::sample(mg::LKJCholesky(3, eta), estimator);
      return square(dot(factor[1], factor[2])) + square(factor[2][0]);  // each has the mean 1 / (2 eta + 2)
    };
    expect_right(compile_pair(model), {eta}, {0.4, -0.16});
  }
}

TEST_P(CompoundLaws, LkjIsUniformOverItsVolumeAtOne) {
  // The correlation matrices of size 3 have the volume pi^2 / 2. The Jacobian to the factor is its element (1, 1).
  const auto at = [](const Vector& x) {
    return mg::LKJCholesky(3, 1).log_prob({3, 3, {1, 0, 0, 0.6, x[0], 0, 0, 0.28, 0.96}});
  };
  expect_at(at, {0.8}, {std::log(0.8 * 2 / (std::numbers::pi * std::numbers::pi)), 1.25});
}

TEST_P(CompoundLaws, ATransformMayFallAndReadParameters) {
  const mg::Param scale("scale", 2.0);
  const auto law = [&] {
    const Real s = scale;
    return mg::Transformed(mg::Exponential(1), {[=](Real x) { return -s * x; }, [=](Real y) { return -y / s; },
                                                [=](Real) { return log(s); }, false});
  };
  const auto model = [&] {
    const auto [x, log_density] = mg::sample_with_log_prob(law());
    return x + log_density + law().log_cdf(-1) + law().log_prob(-3) + law().quantile(std::exp(-1));
  };
  expect_right(compile_pair(model), {scale}, {-7 - 2 * std::numbers::ln2, -2});
}

TEST(CompoundLaw, RefusesBadArguments) {
  const auto refused = [](const support::Model& model, const std::string& part) {
    expect_error([&] { support::on_cpu(model).estimate({.samples = 32}); }, {part});
  };
  refused([] { return mg::OrderedLogistic(0, {1, 1}).log_prob(0); }, "step between cutpoints is 0");
  refused([] { return mg::sample(mg::VonMises(0, -1)); }, "concentration is -1");
  refused([] { return mg::sample(mg::Multinomial::from_logits(2.5, {0, 0}))[0]; }, "trials is 2.5");
  refused([] { return mg::sample(mg::LKJCholesky(1, 1))[0][0]; }, "size is 1");
  refused([] { return mg::LKJCholesky(2, 1).log_prob({2, 2, {1, 0, 0.5, 0.5}}); }, "support");
  refused([] { return mg::sample(mg::Transformed(mg::Poisson(1), mg::Monotone::exp())); }, "discrete");
  refused([] { return mg::Transformed(mg::VonMises(0, 1), mg::Monotone::exp()).cdf(1); }, "no cdf");
  refused(
      [] { return mg::sample(mg::Mixture({0, 0}, [](Int k) { return mg::Normal(k, 1); }), {.path_derivative = true}); },
      "path_derivative");
}

}  // namespace
