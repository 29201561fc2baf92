// Each way to solve a comparison for a draw.
#include <boost/math/distributions.hpp>

#include "tests/passes/jumps/exact.hpp"

namespace jump_tests {
namespace {

namespace bm = boost::math;

WITH_TERMS_ON_EVERY_SETUP(Pivots);

TEST_P(Pivots, MonotoneFunctionsAreUndone) {
  expect_terms(
      OF(one_if(tanh(normal()) > x[0]) + 2 * one_if(sigmoid(normal(x[1])) <= 0.7) +
         3 * one_if(softplus(normal()) < x[2])),
      {0.3, 0.2, 0.9},
      EXACTLY(above(std::atanh(x[0])) + 2 * below(std::log(0.7 / 0.3) - x[1]) + 3 * below(std::log(std::expm1(x[2])))));
  expect_terms(
      OF(one_if(erf(normal()) > x[0]) + 2 * one_if(erfc(normal()) > x[1]) +
         3 * one_if(normal_quantile(mg::standard_uniform()) > x[2]) + 4 * one_if(sqrt(log1p(exp(normal()))) > x[3])),
      {0.3, 0.5, -0.4, 0.8},
      EXACTLY(above(bm::erf_inv(x[0])) + 2 * below(bm::erfc_inv(x[1])) + 3 * above(x[2]) +
              4 * above(std::log(std::expm1(x[3] * x[3])))));
  // No root: the level is outside the function's range.
  expect_terms(OF(one_if(exp(normal()) > x[0]) + 2 * one_if(tanh(normal()) > x[1]) + one_if(normal() > x[0] + x[1])),
               {-1, 1.5}, EXACTLY(1 + above(x[0] + x[1])));
}

TEST_P(Pivots, FactorsOfEitherSignAndQuotients) {
  for (const double factor : {1.5, -1.5})
    expect_terms(OF(one_if(x[0] * exp(normal()) + 1 > x[1] * x[0] + 1)), {factor, 1.2},
                 EXACTLY(x[0] > 0 ? above(std::log(x[1])) : below(std::log(x[1]))));
  expect_terms(OF(one_if(x[0] / normal(x[1]) > 2)), {1.5, 0.3}, EXACTLY(below(x[0] / 2 - x[1]) - below(-x[1])));
  const Function twice = [](const Vector& x) {
    const Real z = normal();
    return one_if(x[0] * z + 1 > z * x[1] + x[2]);
  };
  expect_terms(twice, {0.5, 2, 0.4}, EXACTLY(below((x[2] - 1) / (x[0] - x[1]))));
}

TEST_P(Pivots, AFactorThatChangesSignWhereTheOtherSideIsZero) {
  const auto agree = [](double a, double b) { return above(-a) * above(-b) + below(-a) * below(-b); };
  const auto of_two = [](const std::function<Bool(Real, Real)>& compare) -> Function {
    return [=](const Vector& x) {
      const Real a = normal(x[0]);
      return one_if(compare(a, normal(x[1])));
    };
  };
  const auto exact = [&](const std::vector<double>& x) { return agree(x[0], x[1]); };
  expect_terms(of_two([](Real a, Real b) { return a * b > 0; }), {0.3, 1}, exact);
  expect_terms(of_two([](Real a, Real b) { return 0 >= -b / (2 * a); }), {0.3, 1}, exact);
  expect_terms(of_two([](Real a, Real b) { return a * exp(b) > a; }), {0.3, 1}, exact);
  const mg::Data zero("zero", 0.0);
  const mg::Param shift("shift", 0.3);
  const support::Model hidden = [&] {
    const Real a = normal() + shift;
    return one_if(a * (mg::standard_normal() + shift) > zero);
  };
  support::expect_error([&] { compile(hidden, {.jumps = mg::Jumps::boundary}).estimate({.samples = 64}); },
                        {"level of a product of draws is 0"});
}

TEST_P(Pivots, PowersAndSizes) {
  expect_terms(
      OF(one_if(abs(normal(x[1])) > x[0]) + 2 * one_if(pow(normal(), 3) > x[2]) + 3 * one_if(pow(normal(), 4) < x[0])),
      {0.8, 0.3, -0.5},
      EXACTLY(above(x[0] - x[1]) + below(-x[0] - x[1]) + 2 * above(std::cbrt(x[2])) +
              3 * (1 - 2 * above(std::pow(x[0], 0.25)))));
  expect_terms(OF(one_if(pow(exp(normal()), x[0]) > 2) + one_if(pow(x[1], normal()) > 2)), {1.5, 3},
               EXACTLY(above(std::log(2) / x[0]) + above(std::log(2) / std::log(x[1]))));
}

TEST_P(Pivots, EachArmHasItsOwn) {
  expect_terms(OF(one_if(max(normal(), 0) > x[0]) + 2 * one_if(min(normal(x[1]), 1) > x[0])), {0.3, 0.1},
               EXACTLY(above(x[0]) + 2 * above(x[0] - x[1])));
  const Function piecewise = [](const Vector& x) {
    const Real z = normal();
    return one_if(select(z > x[1], z - 1, -2 * z) > x[0]);
  };
  expect_terms(piecewise, {0.3, -0.5}, EXACTLY(above(x[0] + 1) + below(x[1])));
  const Function inside = [](const Vector& x) {
    const Real z = normal();
    return one_if(z + max(z, 0) > x[0]) + 2 * one_if(z + max(z, 0) > -x[0]);
  };
  expect_terms(inside, {0.6}, EXACTLY(above(x[0] / 2) + 2 * above(-x[0])));
  const Function mixture = [](const Vector& x) {
    const Bool first = mg::sample(mg::Bernoulli::from_prob(x[1])) == 1;
    const Real a = normal(), b = mg::sample(mg::Exponential(x[2]));
    return one_if(select(first, a, b) > x[0]);
  };
  expect_terms(mixture, {0.4, 0.3, 1.5}, EXACTLY(x[1] * above(x[0]) + (1 - x[1]) * std::exp(-x[2] * x[0])));
}

TEST_P(Pivots, ADrawThatCancelsOnOneArm) {
  const Function wait = [](const Vector& x) {
    const Real free = mg::sample(mg::Exponential(1)), arrival = mg::sample(mg::Exponential(x[1]));
    return one_if(max(arrival, free) - arrival > x[0]);
  };
  expect_terms(wait, {0.5, 1.5}, EXACTLY(std::exp(-x[0]) * x[1] / (1 + x[1])));
  const Function drawdown = [](const Vector& x) {
    const Real price = exp(normal()), peak = max(price, x[1]);
    return one_if(price > (1 - x[0]) * peak) + 2 * one_if((peak - price) / peak < x[0]);
  };
  expect_terms(drawdown, {0.3, 1.2}, EXACTLY(3 * above(std::log((1 - x[0]) * x[1]))));
  const Function is_largest = [](const Vector& x) {
    const Real a = normal(x[0]);
    return one_if(a >= max(a, normal()));
  };
  expect_terms(is_largest, {0.5}, EXACTLY(below(x[0] / std::sqrt(2))));
}

TEST_P(Pivots, ThroughANormalCdfAndAVectorAverage) {
  for (const double hazard : {0.2, std::log(2.0)})
    expect_terms(OF(one_if(-log(mg::Normal(0, 1).cdf(normal())) / x[0] < 1)), {hazard}, EXACTLY(-std::expm1(-x[0])));
  expect_terms(OF(one_if(sum(exp(cumsum(x[1] * mg::standard_normal(2)))) > x[0])), {2.2, 0.5}, [](const Point& x) {
    const double most = std::log(x[0]) / x[1];
    return 1 - integral(-9, most,
                        [&](double z) { return bell(z) * below(std::log(x[0] * std::exp(-x[1] * z) - 1) / x[1]); });
  });
}

TEST_P(Pivots, AnEarlierDrawServesIfTheLatestCannot) {
  const Function wavy = [](const Vector& x) {
    const Real a = normal(), b = normal();
    return one_if(a + sin(b) > x[0]);
  };
  expect_terms(wavy, {0.3},
               [](const Point& x) { return mean_of([&](double b) { return above(x[0] - std::sin(b)); }); });
  const Function merton = [](const Vector& x) {
    const Real diffusion = mg::sample(mg::Logistic(0, 1)), count = mg::sample(mg::Bernoulli::from_prob(x[1]));
    return one_if(diffusion + count * normal() > x[0]);
  };
  expect_terms(merton, {0.3, 0.4}, [](const Point& x) {
    const auto past = [&](double z) { return 1 / (1 + std::exp(x[0] - z)); };
    return (1 - x[1]) * past(0) + x[1] * mean_of(past);
  });
  expect_terms(OF(one_if(x[0] * mg::standard_uniform() + x[1] * mg::standard_uniform() > x[2])), {0, 2, 0.5},
               EXACTLY(1 - (x[2] - x[0] / 2) / x[1]));
}

template <class Law>
double survival(const Law& law, double level) {
  return cdf(complement(law, level));
}

TEST_P(Pivots, SamplersThatCanBeInverted) {
  expect_terms(OF(one_if(mg::sample(mg::Uniform(x[1], x[2])) > x[0]) + one_if(mg::sample(mg::Uniform(0, x[1])) > x[0])),
               {1, 0.5, 2.5}, EXACTLY((x[2] - x[0]) / (x[2] - x[1])));
  expect_terms(
      OF(one_if(mg::sample(mg::Weibull(x[1], x[2])) > x[0]) + 2 * one_if(mg::sample(mg::Gumbel(x[1], x[2])) > x[0])),
      {1, 0.8, 1.5},
      EXACTLY(survival(bm::weibull(x[2], x[1]), x[0]) + 2 * survival(bm::extreme_value(x[1], x[2]), x[0])));
  expect_terms(OF(one_if(mg::sample(mg::StudentT(x[1], x[2], 1.5)) > x[0]) +
                  2 * one_if(mg::sample(mg::TanhNormal(x[2], 1)) > x[0])),
               {0.6, 4, 0.2},
               EXACTLY(survival(bm::students_t(x[1]), (x[0] - x[2]) / 1.5) + 2 * above(std::atanh(x[0]) - x[2])));
}

TEST_P(Pivots, DrawsKnownOnlyByTheirDensity) {
  for (const double level : {0.2, 0.7})
    expect_terms(OF(one_if(mg::sample(mg::Beta(x[1], x[2])) > x[0])), {level, 2, 3},
                 EXACTLY(survival(bm::beta_distribution(x[1], x[2]), x[0])));
  expect_terms(OF(one_if(mg::sample(mg::Laplace(x[1], x[2])) > x[0]) +
                  2 * one_if(mg::sample(mg::Cauchy(x[1], x[2])) < x[0] - 1)),
               {0.4, 0.1, 1.5},
               EXACTLY(survival(bm::laplace(x[1], x[2]), x[0]) + 2 * cdf(bm::cauchy(x[1], x[2]), x[0] - 1)));
  const Function payoff = [](const Vector& x) {
    const Real g = mg::sample(mg::Gamma(x[1], x[2]));
    return select(g > x[0], g, 0.0);
  };
  const Exact tail_sum = EXACTLY(x[1] / x[2] * bm::gamma_q(x[1] + 1, x[2] * x[0]));
  expect_terms(payoff, {1, 0.6, 1.5}, tail_sum);
  expect_terms(payoff, {1, 0.6, 1.5}, tail_sum, "score (as requested)", {.estimator = Estimator::score});
}

TEST_P(Pivots, ASupportThatMoves) {
  for (const double level : {-0.3, 0.9})
    expect_terms(OF(one_if(mg::sample(mg::TruncatedNormal(x[1], 1, x[2], x[3])) > x[0])), {level, 0.2, -0.5, 1.5},
                 EXACTLY((below(x[3] - x[1]) - below(x[0] - x[1])) / (below(x[3] - x[1]) - below(x[2] - x[1]))));
  expect_terms(OF(exp(mg::Uniform(x[0], x[1]).log_prob(normal()))), {-0.5, 1},
               EXACTLY((below(x[1]) - below(x[0])) / (x[1] - x[0])));
}

/// Its latent falls as its value rises.
struct FallingExponential {
  static constexpr std::string_view name = "FallingExponential";
  static mg::Support support() { return {0, INFINITY}; }
  Real draw_latent() const {
    const Real value = -log(mg::standard_uniform()) / rate;
    return mg::custom_derivative(-log(value), {{rate, 1 / rate}});
  }
  static Real from_latent(Real latent) { return exp(-latent); }
  Real latent_log_prob(Real latent) const { return log(rate) - rate * exp(-latent); }
  Real rate;
};

TEST_P(Pivots, AUsersOwnDistribution) {
  expect_terms(OF(one_if(mg::sample(FallingExponential{x[1]}) > x[0])), {0.7, 1.5}, EXACTLY(std::exp(-x[0] * x[1])));
}

double sum_over_cells(const std::function<double(int)>& term) {
  double sum = 0;
  for (int n = -40; n <= 40; ++n) sum += term(n);
  return sum;
}

TEST_P(Pivots, RoundingsAndSearches) {
  const Exact of_floor = [](const Point& x) {
    return sum_over_cells(
        [&](int n) { return std::sin(n) * (below((n + 1 - x[0]) / x[1]) - below((n - x[0]) / x[1])); });
  };
  for (const double scale : {0.15, 2.0}) expect_terms(OF(sin(floor(normal(x[0], x[1])))), {0.9, scale}, of_floor);
  expect_terms(OF(sum(sin(floor(x[0] + x[1] * mg::standard_normal(20)))) / 20), {0.9, 1.2}, of_floor);
  expect_terms(OF(sin(floor(mg::fold(9, x[0], [&](Int, Real y) { return normal(y, x[1] / 3); })))), {0.9, 1.2},
               of_floor);
  expect_terms(OF(square(Real(to_int(normal(x[0], 2))) + 1)), {0.4}, [](const Point& x) {
    return sum_over_cells([&](int n) {
      return std::pow(n < 0 ? n + 2 : n + 1, 2) * (below((n + 1 - x[0]) / 2) - below((n - x[0]) / 2));
    });
  });
  expect_terms(OF(floor(min(mg::sample(mg::Exponential(x[0])), 2.5))), {0.7},
               EXACTLY(std::exp(-x[0]) + std::exp(-2 * x[0])));
  expect_terms(OF((Vector{1, 4, 2})[search_sorted(x, normal())]), {-0.5, 0.7},
               EXACTLY(1 + 3 * above(x[0]) - 2 * above(x[1])));
  const Function long_table = [](const Vector& x) {
    return Real(
        search_sorted(mg::tabulate(30, [&](Int k) { return x[0] * (Real(k) - 10); }), mg::sample(mg::Gamma(x[1], 1))));
  };
  expect_terms(long_table, {0.2, 2}, [](const Point& x) {
    return 11 + sum_over_cells([&](int k) { return k > 0 && k < 20 ? bm::gamma_q(x[1], k * x[0]) : 0; });
  });
}

TEST_P(Pivots, CoincidentJumpsAddUp) {
  const Function with_floor = [](const Vector& x) {
    const Real y = normal(x[0], 0.7);
    return floor(y) * one_if(y > 1) * one_if(2 * y >= 2);
  };
  expect_terms(with_floor, {0.9}, [](const Point& x) {
    return sum_over_cells([&](int n) { return n > 0 ? above((n - x[0]) / 0.7) : 0; });
  });
  const Function in_a_loop = [](const Vector& x) {
    const Real z = mg::sample(mg::Exponential(1));
    return mg::fold(20, 1.0,
                    [&](Int i, Real product) { return product * (1 + 0.1 * one_if(z > x[0] + Real(i / 10))); });
  };
  expect_terms(in_a_loop, {0.3},
               EXACTLY(1 + (std::pow(1.1, 10) - 1) * std::exp(-x[0]) +
                       (std::pow(1.1, 20) - std::pow(1.1, 10)) * std::exp(-x[0] - 1)));
  const Function corridor = [](const Vector& x) {
    const Real z = normal();
    return z + one_if(z < x[1] && z > x[0]);
  };
  expect_terms(corridor, {0.5, 0.5001}, [](const Point& x) { return below(x[1]) - below(x[0]); });
}

TEST_P(Pivots, VectorDraws) {
  const Exact two_of = [](const Point& x) {
    return integral(x[0], 9, [&](double a) { return bell(a) * above((x[0] - x[1] * a) / std::sqrt(1 - x[1] * x[1])); });
  };
  const auto correlated = [](Real rho) {
    return mg::sample(mg::MultivariateNormal(Vector{0, 0}, mg::Matrix(2, 2, Vector{1, 0, rho, sqrt(1 - square(rho))})));
  };
  expect_terms([&](const Vector& x) { return one_if(min(exp(correlated(x[1]))) > exp(x[0])); }, {-0.2, -0.6}, two_of);
  expect_terms([&](const Vector& x) { return one_if(sum(exp(correlated(x[1]))) > x[0]); }, {2.5, 0.4},
               [](const Point& x) {
                 return 1 - integral(-9, std::log(x[0]), [&](double a) {
                          return bell(a) *
                                 below((std::log(x[0] - std::exp(a)) - x[1] * a) / std::sqrt(1 - x[1] * x[1]));
                        });
               });
  expect_terms(OF(one_if(dot(x.slice(0, 3), mg::standard_normal(3)) > x[3])), {1, -2, 0, 0.5},
               EXACTLY(above(x[3] / std::hypot(x[0], x[1], x[2]))), "line through 3 normals");
  expect_terms(OF(one_if(max(mg::sample(mg::DiagonalNormal(Vector::filled(40, x[1]), Vector::filled(40, 1)))) < x[0])),
               {2.2, 0.1}, EXACTLY(std::pow(below(x[0] - x[1]), 40)), "line through 40 normals");
  expect_terms(OF(one_if(min(x[1] * mg::standard_uniform(30)) > x[0])), {0.05, 2},
               EXACTLY(std::pow(1 - x[0] / x[1], 30)), "one of 30");
  expect_terms(OF(one_if(min(mg::tabulate(3, [&](Int) { return mg::sample(mg::Exponential(x[1])); })) > x[0])),
               {0.2, 1.5}, EXACTLY(std::exp(-3 * x[0] * x[1])));
}

}  // namespace
}  // namespace jump_tests
