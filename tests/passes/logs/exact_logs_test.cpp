// Logs of values that underflow or round to 1. The exact values are closed forms, or from quadrature in mpmath.
#include <numbers>

#include "tests/support/support.hpp"

namespace {

ON_EVERY_SETUP(ExactLogs);

Real standard_cdf(Real x) { return 0.5 * erfc(-x / std::numbers::sqrt2); }

TEST_P(ExactLogs, SeeThroughWhatUsersWrite) {
  expect_at(OF(log(sigmoid(x[0])) + log(1 - sigmoid(x[1])) + log1p(-sigmoid(x[2]))), {-800, 40, 900},
            {-1740, 1, -1, -1});
  expect_at(OF(log(3 * exp(x[0])) + log(softplus(x[1]))), {-900, -800}, {std::log(3) - 1700, 1, 1});
  expect_at(OF(log(1 - exp(-x[0])) + log1p(-exp(-x[1]))), {1e-20, 1e-12}, {std::log(1e-32), 1e20, 1e12});
  expect_at(OF(log(1 - exp(-exp(x[0])))), {-800}, {-800, 1});
  expect_at(OF(log(1 + exp(x[0])) + log1p(exp(x[1]))), {800, 900}, {1700, 1, 1});
  expect_at(OF(log(1 - square(tanh(x[0])))), {30}, {std::log(4) - 60, -2});
  expect_at(OF(log(0.25 * exp(x[0]) + 0.75 * exp(x[1]))), {-900, -900}, {-900, 0.25, 0.75});
  expect_at(OF(log(standard_cdf(x[0])) + log(1 - standard_cdf(x[1]))), {-40, 40},
            {-1609.21688403, 40.0249688, -40.0249688});
}

TEST_P(ExactLogs, SeeThroughMixturesAndProductsOfProbabilities) {
  expect_at(OF(log(1 - (0.2 + 0.8 * sigmoid(x[0]))) + log1p(-(x[1] + (1 - x[1]) * sigmoid(x[2])))), {40, 0.75, 50},
            {std::log(0.2) - 90, -1, -4, -1});
  expect_at(OF(log(1 - sigmoid(x[0]) * sigmoid(x[1]))), {40, 40}, {std::log(2) - 40, -0.5, -0.5});
  expect_at(OF(mg::Bernoulli::from_prob(0.5 * (1 + tanh(x[0]))).log_prob(0) +
               log(1 - (1 + erf(x[1] / std::numbers::sqrt2)) / 2)),
            {30, 40}, {-60 - 804.608442, -2, -40.0249688});
  expect_at(OF(mg::Bernoulli::from_prob(1 - pow(1 - sigmoid(x[0]), x[1])).log_prob(1)), {-200, 10},
            {std::log(10) - 200, 1, 0.1});
  const mg::Param loc("loc", 8.0);
  const auto noisy_or = [&] {
    const Vector causes = sigmoid(loc + mg::standard_normal(2));
    return mg::Bernoulli::from_prob(1 - (1 - causes[0]) * (1 - causes[1])).log_prob(0);
  };
  expect_right(compile_pair(noisy_or), {loc}, {-16.0011053, -1.9988955});
  expect_at(OF(sum(log(1 - mg::tabulate(2, [&](Int i) { return sigmoid(x[i]); })))), {40, 50}, {-90, -1, -1});
}

TEST_P(ExactLogs, SeeThroughADifferenceOfCdfsAtEitherEnd) {
  const double gap = std::log(std::numbers::e - 1);
  expect_at(OF(log(sigmoid(1 - x[0]) - sigmoid(-x[0])) + log(sigmoid(1 - x[1]) - sigmoid(-x[1]))), {-200, 200},
            {2 * gap - 401, 1, -1});
  expect_at(OF(log(mg::Normal(x[0], 1).cdf(1) - mg::Normal(x[0], 1).cdf(0)) +
               log(standard_cdf(-x[1]) - standard_cdf(-1 - x[1]))),
            {-40, 40}, {-1609.21688403, 40.0249688, -40.0249688});
  expect_at(OF(log(mg::Exponential(x[0]).cdf(201) - mg::Exponential(x[0]).cdf(200))), {1},
            {gap - 201, 1 / (std::numbers::e - 1) - 200});
}

TEST_P(ExactLogs, DrawsWhoseProbabilityRoundsToOneAreNoError) {
  // E Phi(z) = Phi(loc / sqrt(26)), and 1 - exp(-exp(z)) is the CDF of minus a Gumbel.
  const mg::Param loc("loc", 0.0);
  const auto probit = [&] {
    const Real p = standard_cdf(mg::sample(mg::Normal(loc, 5)));
    const Real coin = mg::sample(mg::Bernoulli::from_prob(p));
    return coin + mg::sample(mg::Binomial::from_prob(5, p));
  };
  expect_right(compile_pair(probit), {loc}, {3, 6 / std::sqrt(52 * std::numbers::pi)});
  const auto cloglog = [&] {
    return mg::sample(mg::Binomial::from_prob(5, 1 - exp(-exp(mg::sample(mg::Uniform(loc - 1, loc + 4))))));
  };
  expect_right(compile_pair(cloglog), {loc}, {std::nan(""), std::exp(-std::exp(-1))});
}

TEST_P(ExactLogs, ChangeNothingWhereAllIsWell) {
  expect_at(OF(log(exp(x[0]) * x[1] * x[2])), {1, -2, -3}, {1 + std::log(6), 1, -0.5, -1.0 / 3});
  expect_at(OF(log(square(exp(x[0]) * x[1]))), {1, -2}, {2 + std::log(4), 2, -1});
  expect_at(OF(log(2 * exp(x[0]) + x[1] * exp(x[0]))), {1, -1.5}, {1 - std::log(2), 1, 2});
  expect_at(OF(log(exp(x[0]) + x[1] * exp(x[2]))), {0, 0, 1}, {0, 1, std::numbers::e, 0});
  expect_at(OF(log1p(-sigmoid(x[0])) + log1p(-exp(x[1]))), {-30, -30},
            {-2 * std::exp(-30), -std::exp(-30), -std::exp(-30)});
  support::expect_error([] { evaluate_at(OF(log(exp(x[0]) * x[1])), {1, -2}); }, {"exact_logs_test.cpp:", "is NaN"});
}

TEST_P(ExactLogs, CountsAtExtremeLogitsAndRates) {
  expect_at(OF(mg::Binomial::from_logit(20, x[0]).log_prob(17)), {200}, {std::log(1140) - 600, -3});
  expect_at(OF(mg::Binomial::from_prob(20, 1 - sigmoid(x[0])).log_prob(17)), {200}, {std::log(1140) - 3400, -17});
  expect_at(OF(mg::NegativeBinomial::from_logit(10, x[0]).log_prob(10)), {200}, {std::log(92378) - 2000, -10});
  expect_at(OF(mg::Geometric::from_logit(x[0]).log_prob(3) + mg::Geometric::from_logit(x[1]).log_prob(3)), {200, -200},
            {-800, -3, 1});
  expect_at(OF(mg::Poisson::from_log_rate(x[0]).log_prob(2)), {-900}, {-1800 - std::log(2), 2});
  expect_at(
      OF(mg::Bernoulli::from_prob(1 - exp(-x[0])).log_prob(0) + mg::Bernoulli::from_prob(1 - exp(-x[1])).log_prob(1)),
      {900, 1e-12}, {std::log(1e-12) - 900, -1, 1e12});
}

TEST_P(ExactLogs, LikelihoodsUnderWideGuides) {
  const auto check = [](double loc, double scale, const std::function<Real(Real)>& cost,
                        const std::vector<double>& exact) {
    const mg::Param p("loc", loc);
    expect_right(compile_pair([&] { return cost(mg::sample(mg::Normal(p, scale))); }), {p}, exact);
  };
  check(15, 0.1, [](Real z) { return mg::NegativeBinomial::from_prob(10, sigmoid(z)).log_prob(10); },
        {-138.566362, -9.99999385});
  check(2, 5, [](Real z) { return mg::Binomial::from_prob(20, sigmoid(z)).log_prob(17); }, {-24.3427932, 4.06404011});
  check(-110, 1, [](Real z) { return mg::Poisson(softplus(z)).log_prob(2); }, {-220.693147, 2});
  check(-40, 0.1, [](Real z) { return log(standard_cdf(z)); }, {-804.613439, 40.024969});
  check(0, 2, [](Real z) { return sum(log(0.5 * erfc(Vector{1, -2.5, 4} * -z / std::numbers::sqrt2))); },
        {-26.5055241, 9.02992831});
}

TEST_P(ExactLogs, HeldDrawsKeepThemInSumsAndLoops) {
  // A sum of Gamma draws is one, and E log z = digamma(a). Here a = 0.02, so a tenth of them underflow in float32.
  const mg::Param a("a", 0.01);
  const auto gamma = [&] { return mg::sample(mg::Gamma(a, 1)); };
  const auto check = [&](const support::Model& model, const std::vector<double>& exact) {
    const Pair programs = compile_pair(model);
    expect_right(programs, {a}, exact);
    EXPECT_FALSE(support::has_warning(programs.own.estimate({.samples = 256}), "often rounds"));
  };
  const std::vector<double> of_sum{-50.5447893, 2 * 2501.59812};
  check(
      [&] {
        const Real first = gamma();
        return log(first + gamma());
      },
      of_sum);
  check([&] { return log(mg::sum(2, [&](Int) { return gamma(); })); }, of_sum);
  check([&] { return log(sum(mg::tabulate(2, [&](Int) { return gamma(); }))); }, of_sum);
  check([&] { return log(mg::fold(2, 1.0, [&](Int, Real product) { return product * gamma(); })); },
        {2 * -100.560885, 2 * 10001.6212});
}

TEST_P(ExactLogs, TheComplementOfAHeldDraw) {
  // 1 - x is Beta(b, 1) for x ~ Beta(1, b), with a mean log density of log(b) + 1 / b - 1.
  const mg::Param b("b", 0.02);
  const auto model = [&] { return mg::Beta(b, 1).log_prob(1 - mg::sample(mg::Beta(1, b))); };
  expect_right(compile_pair(model), {b}, {std::log(0.02) + 49, 50 - 2500});
}

TEST_P(ExactLogs, TheLogOfAProductWithANegativeFactor) {
  const mg::Param loc("loc", 2.0);
  const auto model = [&] {
    const Real scale = mg::sample(mg::LogNormal(loc, 1));
    return log(square(scale * mg::standard_normal()));
  };
  expect_right(compile_pair(model), {loc}, {4 - std::numbers::egamma - std::numbers::ln2, 2});
}

}  // namespace
