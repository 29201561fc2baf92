#include "tests/support/laws.hpp"

#include <boost/math/distributions/beta.hpp>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/cauchy.hpp>
#include <boost/math/distributions/exponential.hpp>
#include <boost/math/distributions/extreme_value.hpp>
#include <boost/math/distributions/gamma.hpp>
#include <boost/math/distributions/geometric.hpp>
#include <boost/math/distributions/inverse_gamma.hpp>
#include <boost/math/distributions/laplace.hpp>
#include <boost/math/distributions/logistic.hpp>
#include <boost/math/distributions/lognormal.hpp>
#include <boost/math/distributions/negative_binomial.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/poisson.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/distributions/uniform.hpp>
#include <boost/math/distributions/weibull.hpp>

namespace support {
namespace {

namespace bm = boost::math;
using Numbers = Law::Numbers;
constexpr double inf = std::numeric_limits<double>::infinity();

/// What the tests ask of an oracle at x.
struct Point {
  long double below, density, above = 1 - below;
};

template <class Distribution>
Point at(const Distribution& d, double x, bool discrete = false) {
  const auto [low, high] = range(d);
  if (x < low || x > high) return {x > high ? 1.0 : 0.0, 0};
  const double inside = discrete ? std::floor(x) : x;
  return {cdf(d, inside), !discrete && (x == low || x == high) ? 0 : pdf(d, inside), cdf(complement(d, inside))};
}

/// Of a draw that becomes `y`, a draw from `d`, under an increasing map with this slope.
template <class Distribution>
Point mapped(const Distribution& d, double y, double slope) {
  if (std::isinf(y)) return {y > 0 ? 1.0 : 0.0, 0};
  return {cdf(d, y), pdf(d, y) * slope, cdf(complement(d, y))};
}

Point relaxed_at(double temperature, double logit, double x) {
  x = std::clamp(x, 0.0, 1.0);
  return mapped(bm::logistic(logit), temperature * (std::log(x) - std::log1p(-x)), temperature / (x * (1 - x)));
}

Point half_normal_at(const Numbers& p, double x) {
  const long double z = std::max(x, 0.0) / (p[0] * std::sqrt(2.0L));
  return {std::erf(z), x < 0 ? 0 : 2 * pdf(bm::normal(0, p[0]), x), std::erfc(z)};
}

Point half_cauchy_at(const Numbers& p, double x) {
  const double z = std::max(x, 0.0) / p[0], right_angle = std::acos(0.0);
  return {std::atan(z) / right_angle, x < 0 ? 0 : 2 * pdf(bm::cauchy(0, p[0]), x), std::atan(1 / z) / right_angle};
}

Point truncated_at(const Numbers& p, double x) {
  const bm::normal_distribution<long double> normal(p[0], p[1]);
  const auto mass = [&](double from, double to) {
    const auto centred = [&](long double y) { return std::erf((y - p[0]) / p[1] / std::sqrt(2.0L)) / 2; };
    if (std::abs(from - p[0]) < p[1]) return centred(to) - centred(from);
    return from > p[0] ? cdf(complement(normal, from)) - cdf(complement(normal, to))
                       : cdf(normal, to) - cdf(normal, from);
  };
  const double inside = std::clamp(x, p[2], p[3]);
  const long double whole = mass(p[2], p[3]);
  return {mass(p[2], inside) / whole, x != inside ? 0 : pdf(normal, x) / whole, mass(inside, p[3]) / whole};
}

Point softmax_at(const Numbers& logits, double x) {
  long double total = 0, below = 0, own = 0, above = 0;
  for (int k = 0; k < std::ssize(logits); ++k) {
    const long double weight = std::exp(static_cast<long double>(logits[k]) - std::ranges::max(logits));
    total += weight;
    below += k <= x ? weight : 0;
    own += k == x ? weight : 0;
    above += k > x ? weight : 0;
  }
  return {below / total, own / total, above / total};
}

Law oracle(const std::string& name, std::vector<Numbers> cases,
           const std::function<Point(const Numbers&, double)>& point) {
  for (Numbers& numbers : cases) {
    for (double& x : numbers) x = static_cast<float>(x);
  }
  return {.name = name,
          .cases = cases,
          .cdf = [point](const Numbers& p, double x) { return static_cast<double>(point(p, x).below); },
          .survival = [point](const Numbers& p, double x) { return static_cast<double>(point(p, x).above); },
          .log_density = [point](const Numbers& p,
                                 double x) { return static_cast<double>(std::log(point(p, x).density)); }};
}

template <class Make>
Law with(Law law, Make make) {
  using D = std::invoke_result_t<Make, Vector>;
  law.draw = [make](const Vector& p) {
    const auto [value, log_prob] = mg::sample_with_log_prob(make(p));
    return mg::Sampled<Real>{value, log_prob};
  };
  law.log_prob = [make](const Vector& p, Real x) { return make(p).log_prob(x); };
  law.tails = [make](const Vector& p, Real x) {
    return Law::Tails{make(p).cdf(x), make(p).log_cdf(x), make(p).log_survival(x)};
  };
  law.quantile = [make](const Vector& p, Real mass) { return make(p).quantile(mass); };
  if constexpr (requires(D d) { d.entropy(); }) law.entropy = [make](const Vector& p) { return make(p).entropy(); };
  if constexpr (requires(D d) { kl_divergence(d, d); })
    law.kl_divergence = [make](const Vector& p, const Vector& q) { return kl_divergence(make(p), make(q)); };
  mg::compile([&] { law.discrete = make(Vector(law.cases[0])).support().discrete; }, {.device = mg::Device::reference});
  return law;
}

template <class Make, class View>
Law view_of(Law law, Make make, View view) {
  law.draw = [=](const Vector& p) {
    const auto [value, log_prob] = mg::sample_with_log_prob(make(p));
    return mg::Sampled<Real>{view(value), log_prob};
  };
  return law;
}

#define OURS(...) [](const Vector& p) { return mg::__VA_ARGS__; }
#define THEIRS(...) [](const Numbers& p, double x) -> Point { return __VA_ARGS__; }

std::vector<Law> continuous_laws() {
  const std::vector<Numbers> located{{0.5, 1.5}, {-0.25, 2}, {0, 1e-20}, {-1e20, 1e19}};
  const std::vector<Numbers> shapes{{2.5, 1.5}, {1.5, 0.75}, {1e-3, 1e-3}, {1e-3, 1e6}, {0.05, 3},
                                    {1, 1},     {0.999, 40}, {300, 0.5},   {1e6, 1e6}};
  return {
      with(oracle("Normal", located, THEIRS(at(bm::normal(p[0], p[1]), x))), OURS(Normal(p[0], p[1]))),
      with(oracle("Laplace", located, THEIRS(at(bm::laplace(p[0], p[1]), x))), OURS(Laplace(p[0], p[1]))),
      with(oracle("Logistic", located, THEIRS(at(bm::logistic(p[0], p[1]), x))), OURS(Logistic(p[0], p[1]))),
      with(oracle("Gumbel", located, THEIRS(at(bm::extreme_value(p[0], p[1]), x))), OURS(Gumbel(p[0], p[1]))),
      with(oracle("Cauchy", located, THEIRS(at(bm::cauchy(p[0], p[1]), x))), OURS(Cauchy(p[0], p[1]))),
      with(oracle("Uniform", {{-1, 2}, {-2, 4}, {0, 1e-20}, {1000, 1001}}, THEIRS(at(bm::uniform(p[0], p[1]), x))),
           OURS(Uniform(p[0], p[1]))),
      with(oracle("LogNormal", {{0.5, 0.75}, {0, 1}, {-20, 8}, {3, 0.01}}, THEIRS(at(bm::lognormal(p[0], p[1]), x))),
           OURS(LogNormal(p[0], p[1]))),
      with(oracle("Exponential", {{1.5}, {0.5}, {1e-20}, {1e20}}, THEIRS(at(bm::exponential(p[0]), x))),
           OURS(Exponential(p[0]))),
      with(oracle("Weibull", {{1.5, 2}, {2, 1.5}, {1, 0.05}, {1e6, 500}}, THEIRS(at(bm::weibull(p[1], p[0]), x))),
           OURS(Weibull(p[0], p[1]))),
      with(oracle("Gamma", shapes, THEIRS(at(bm::gamma_distribution(p[0], 1 / p[1]), x))), OURS(Gamma(p[0], p[1]))),
      with(oracle("HalfNormal", {{1.5}, {2}, {1e-9}, {1e12}}, half_normal_at), OURS(HalfNormal(p[0]))),
      with(oracle("HalfCauchy", {{1.5}, {2}, {1e-9}, {1e12}}, half_cauchy_at), OURS(HalfCauchy(p[0]))),
      with(oracle("InverseGamma", {{4.5, 1.5}, {3.5, 2}, {0.5, 3}, {300, 0.5}},
                  THEIRS(at(bm::inverse_gamma(p[0], p[1]), x))),
           OURS(InverseGamma(p[0], p[1]))),
      with(oracle("Transformed", {{0.5, 0.75}, {0, 1}}, THEIRS(at(bm::lognormal(p[0], p[1]), x))),
           OURS(Transformed(mg::Normal(p[0], p[1]), mg::Monotone::exp()))),
      with(oracle("Beta", shapes, THEIRS(at(bm::beta_distribution(p[0], p[1]), x))), OURS(Beta(p[0], p[1]))),
      with(oracle("StudentT", {{5, 1, 2}, {9, 0, 1}, {0.5, 0, 1}, {1, 0, 1e-9}, {1e6, 3, 2}},
                  THEIRS(mapped(bm::students_t(p[0]), (x - p[1]) / p[2], 1 / p[2]))),
           OURS(StudentT(p[0], p[1], p[2]))),
      with(oracle("TruncatedNormal",
                  {{0.5, 1.5, -1, 2},
                   {0, 1, -2, 3},
                   {0, 1, 8, inf},
                   {0, 1, -inf, -8},
                   {0, 1, 8, 8.01},
                   {0, 1, -1e-6, 2e-6},
                   {2, 3, -inf, inf},
                   {0, 1, -0.1, 30},
                   {1, 0.01, -20, 0.5}},
                  truncated_at),
           OURS(TruncatedNormal(p[0], p[1], p[2], p[3]))),
      with(
          oracle("TanhNormal", {{0.5, 0.75}, {0, 1}, {10, 0.1}, {0, 20}},
                 THEIRS(mapped(bm::normal(p[0], p[1]), std::atanh(std::clamp(x, -1.0, 1.0)), 1 / ((1 - x) * (1 + x))))),
          OURS(TanhNormal(p[0], p[1]))),
      with(oracle("RelaxedBernoulli", {{0.75, 0.5}, {1, 0}, {0.05, -5}, {50, 1}, {1, 1000}, {1, -1000}},
                  THEIRS(relaxed_at(p[0], p[1], x))),
           OURS(RelaxedBernoulli::from_logit(p[0], p[1])))};
}

template <int Count>
Law uniform_int() {
  const auto point = [](const Numbers& /*none*/, double x) {
    return Point{std::clamp<long double>(std::floor(x) + 1, 0, Count) / Count, 1.0L / Count};
  };
  return with(oracle("UniformInt" + std::to_string(Count), {{0}, {0}}, point),
              [](const Vector& /*none*/) { return mg::UniformInt(Count); });
}

std::vector<Law> discrete_laws() {
  return {with(oracle("Bernoulli", {{0.5}, {-1}, {-9}, {1000}, {-1000}, {-inf}}, THEIRS(softmax_at({0, p[0]}, x))),
               OURS(Bernoulli::from_logit(p[0]))),
          with(oracle("Categorical",
                      {{0, 1, -1, 0.5},
                       {1, 0, 0, 2},
                       {1000, 999, -1000, 1000},
                       {-inf, 0, 1, -inf},
                       {-1000, -1001, -inf, -1009}},
                      softmax_at),
               OURS(Categorical::from_logits(p))),
          with(oracle("Poisson", {{3.5}, {6}, {1e-3}, {9.99}, {10}, {64}, {1000}, {3999}, {4001}, {1e8}},
                      THEIRS(at(bm::poisson(p[0]), x, true))),
               OURS(Poisson(p[0]))),
          with(oracle("Geometric", {{0.3}, {0.2}, {0.999}, {1e-8}}, THEIRS(at(bm::geometric(p[0]), x, true))),
               OURS(Geometric::from_prob(p[0]))),
          with(oracle("Binomial",
                      {{12, 0.3}, {12, 0.5}, {1, 0.5}, {20, 0.5}, {100, 0.95}, {1000, 0.9}, {1e8, 1e-8}, {1e8, 0.3}},
                      THEIRS(at(bm::binomial(p[0], p[1]), x, true))),
               OURS(Binomial::from_prob(p[0], p[1]))),
          with(oracle("NegativeBinomial", {{3.5, 0.4}, {2, 0.5}, {1e-3, 0.5}, {1e6, 1e-5}, {2, 0.9999}, {1e6, 0.99}},
                      THEIRS(at(bm::negative_binomial(p[0], 1 - p[1]), x, true))),
               OURS(NegativeBinomial::from_prob(p[0], p[1]))),
          uniform_int<7>(),
          uniform_int<1000003>(),
          uniform_int<(1 << 30) - 7>()};
}

std::vector<Law> views_of_vector_laws() {
  const auto first = [](const Vector& x) { return x[0]; };
  return {
      view_of(oracle("Dirichlet", {{2, 1, 0.5}, {1, 1, 1}, {1e-3, 1e-3, 1e-3}, {1e6, 1e6, 1e-3}, {0.5, 1e4, 3}},
                     THEIRS(at(bm::beta_distribution(p[0], p[1] + p[2]), x))),
              OURS(Dirichlet(p)), first),
      view_of(oracle("MultivariateNormal", {{1, 2, 1.5, 99, -0.5, 2}, {0, 0, 1, 0, 0, 1}, {0, 0, 1e9, 0, -1e9, 1e7}},
                     THEIRS(at(bm::normal(p[0] + p[1], std::hypot(p[2] + p[4], p[5])), x))),
              OURS(MultivariateNormal(p.slice(0, 2), mg::Matrix(2, 2, p.slice(2, 4)))),
              [](const Vector& x) { return sum(x); }),
      view_of(oracle("RelaxedCategorical", {{0.75, 1, 0, 0.5}, {1, 0, 0, 0}, {0.05, 1000, 998, -inf}},
                     THEIRS(relaxed_at(p[0], p[1] - p[2], x))),
              OURS(RelaxedCategorical::from_logits(p[0], p.slice(1, 3))),
              [](const Vector& x) { return x[0] / (x[0] + x[1]); })};
}

}  // namespace

const std::vector<Law>& laws() {
  static const std::vector<Law> all = [] {
    std::vector<Law> joined;
    for (const auto& part : {continuous_laws(), discrete_laws(), views_of_vector_laws()})
      joined.insert(joined.end(), part.begin(), part.end());
    return joined;
  }();
  return all;
}

}  // namespace support
