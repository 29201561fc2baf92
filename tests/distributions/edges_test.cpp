// Densities at the edges of their supports, and distributions at the edges of their arguments.
#include "tests/support/laws.hpp"

namespace {

ON_EVERY_SETUP(Edges);

TEST_P(Edges, AFiniteDensityIsItsLimit) {
  expect_at(OF(mg::Beta(1, x[0]).log_prob(0) + mg::Beta(x[1], 1).log_prob(1)), {8, 4}, {std::log(32), 0.125, 0.25});
  expect_at(OF(mg::Gamma(1, x[0]).log_prob(0) + mg::Exponential(x[1]).log_prob(0) + mg::Weibull(x[2], 1).log_prob(0)),
            {8, 4, 2}, {std::log(16), 0.125, 0.25, -0.5});
  // Dirichlet(1, a, 1) has the density a (a + 1) y^(a - 1).
  expect_at(OF(mg::Dirichlet({1, x[0], 1}).log_prob({0, 0.25, 0.75})), {3},
            {std::log(0.75), 7.0 / 12 + std::log(0.25)});
  expect_at(OF(mg::RelaxedBernoulli::from_logit(1, x[0]).log_prob(0) +
               3 * mg::RelaxedBernoulli::from_logit(1, x[0]).log_prob(1)),
            {0.5}, {1, 2});
  expect_at(OF(mg::Uniform(0, x[0]).log_prob(0)), {4}, {-std::log(4), -0.25});
}

TEST_P(Edges, AMixtureKeepsAFiniteDensityAndDropsOneOfZero) {
  const mg::Data zero("zero", 0.0);
  const auto mixture = [&](const Vector& x) {
    const Real at = support::per_sample(zero);
    return mg::logsumexp({mg::Gamma(1, x[0]).log_prob(at), mg::Gamma(1 + x[0], 1).log_prob(at),
                          mg::Beta(x[0], 3).log_prob(at), mg::Weibull(1, x[0]).log_prob(at),
                          mg::LogNormal(x[0], 1).log_prob(at), mg::TanhNormal(x[0], 1).log_prob(at + 1),
                          mg::Dirichlet({x[0], 1}).log_prob({at, 1}), std::log(3)});
  };
  expect_at(mixture, {2}, {std::log(5), 0.2});
}

TEST_P(Edges, AnInfiniteDensityIsAnErrorEvenInAMixture) {
  for (const Function& f :
       std::vector<Function>{OF(mg::Gamma(x[0], 1).log_prob(0)), OF(mg::Beta(2, x[0]).log_prob(1))}) {
    support::expect_error([&] { evaluate_at([&](const Vector& x) { return mg::logsumexp({f(x), 0}); }, {0.5}); },
                          {"edges_test.cpp:", "a limit at the edge of a support is inf"});
  }
}

TEST_P(Edges, APowerThatMovesThroughZeroIsAnError) {
  support::expect_error([] { evaluate_at(OF(mg::Gamma(x[0], 1).log_prob(0)), {1}); },
                        {"Gamma: at the edge of the support"});
}

TEST(Edge, NoDensityIsNaNAtInfinity) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  for (const support::Law& law : support::laws()) {
    if (!law.log_prob) continue;
    for (const double x : {-inf, inf}) {
      const auto model = [&] { return exp(law.log_prob(Vector(law.cases[0]), support::per_sample(x))); };
      EXPECT_EQ(support::on_cpu(model).estimate({.samples = 1}).value().mean, 0) << law.name << " at " << x;
    }
  }
}

TEST_P(Edges, AStudentWithDrawsBeyondTheLargestNumber) {
  const mg::Param df("df", 0.01);
  const auto model = [&] {
    const mg::StudentT student(df, 0, 1);
    return mg::sample_with_log_prob(student).log_prob + student.entropy();
  };
  const Pair programs = compile_pair(model);
  expect_right(programs, {df}, {0, 0});
  if (is_single()) {
    EXPECT_TRUE(support::has_warning(programs.own.estimate({.samples = 64}), "would overflow"));
  }
}

TEST_P(Edges, AScaleThatACountOrADatumMakesZeroGivesTheLocation) {
  const mg::Param spread("spread", 0.5);
  const mg::Data times("times", {0.0, 2.0});
  const auto model = [&] {
    const Real jumps = mg::sample(mg::Poisson(0.8));
    const Real total = mg::sample(mg::Normal(jumps, spread * sqrt(jumps)));
    return square(total - jumps) +
           mg::sum(2, [&](Int i) { return square(mg::sample(mg::Laplace(0, sqrt(spread * times[i])))); });
  };
  expect_right(compile_pair(model), {spread}, {0.2 + 2, 0.8 + 4});
  support::expect_error(
      [] { evaluate_at(OF(mg::sample(mg::Normal(0, x[0] * sqrt(1 + mg::sample(mg::Poisson(1)))))), {0}); },
      {"scale is 0"});
}

TEST_P(Edges, AnEntropyWhoseSlopeIsInfiniteIsAnError) {
  support::expect_error([] { evaluate_at(OF(mg::Bernoulli::from_prob(x[0]).entropy()), {0}); },
                        {"slope there is infinite"});
  expect_at(OF(x[0] + mg::Bernoulli::from_prob(0 * x[0]).entropy() + mg::Bernoulli::from_prob(sigmoid(x[0])).entropy()),
            {200}, {200, 1});
}

TEST(Edge, SimulateTakesARateOfZero) {
  const mg::Param rate("rate", 0.0);
  EXPECT_EQ(mg::simulate([&] { return mg::sample(mg::Poisson(rate)); }, 3), std::vector<double>(3));
}

}  // namespace
