#include <algorithm>
#include <boost/math/special_functions/polygamma.hpp>
#include <set>

#include "tests/support/jump_cases.hpp"
#include "tests/support/normal.hpp"
#include "tests/support/truth.hpp"

namespace {

using support::expect_error;
using support::phi;
using support::Reader;
using support::upper_tail;

class SecondOrder : public support::OnBackend {
 protected:
  /// `exact` is the upper triangle of the Hessian, by rows.
  static void expect_hessian(const support::Model& model, const support::Params& params, std::vector<double> exact,
                             mg::CompileOptions options = {}) {
    options.hessian = params;
    const Reader all = Reader::with_hessian(params);
    const Reader hessian([&](const mg::Estimate& e) {
      const std::vector<mg::Statistic> found = all(e);
      return std::vector(found.end() - std::ssize(exact), found.end());
    });
    expect_right(compile_pair(model, options), hessian, exact);
  }
};
INSTANTIATE_TEST_SUITE_P(On, SecondOrder, testing::ValuesIn(support::every_setup()), support::name_of);

/// The rows of truth/jumps.csv that are refused: a case, a parameter or "" for all, and the reason.
const std::vector<std::array<std::string, 3>> refused_rows{{"barrier_12", "lower", "none in a path's loop"},
                                                           {"copula", "prob", "none in a path's loop"},
                                                           {"inventory", "", "none in a path's loop"},
                                                           {"floor", "theta", "a rounding has none at second order"},
                                                           {"disc", "", "infinite variance"},
                                                           {"lognormal_quantile", "", "no unbiased estimate"},
                                                           {"lognormal_cvar", "", "no unbiased estimate"},
                                                           {"portfolio_quantile", "", "no unbiased estimate"},
                                                           {"portfolio_cvar", "", "no unbiased estimate"}};
const std::vector<std::string> short_rows{"digital_1",  "call_1",      "worst_of", "two_roots", "latent", "crossing",
                                          "coincident", "uniform_sum", "poisson",  "bernoulli", "gamma",  "gamma_tail",
                                          "ratio",      "merton",      "floor",    "copula"};
const std::vector<std::string> long_rows{"digital_252",       "call_252", "barrier_12",          "barrier_252",
                                         "double_barrier_52", "phoenix",  "phoenix_equal_levels"};

bool is_refused(const std::string& name, const support::JumpCase::Second& row) {
  return std::ranges::any_of(refused_rows, [&](const auto& refused) {
    return refused[0] == name &&
           (refused[1].empty() || refused[1] == row.row.name() || refused[1] == row.column.name());
  });
}

class SecondOrderTruth : public support::OnBackend {
 protected:
  static void expect_rows(const std::string& name) {
    SCOPED_TRACE(name);
    support::JumpCase inputs(name);
    std::vector<support::JumpCase::Second> rows = inputs.second_derivatives();
    std::erase_if(rows, [&](const auto& row) { return is_refused(name, row); });
    mg::CompileOptions options;
    std::vector<double> exact;
    for (const auto& [row, column, value] : rows) {
      options.hessian.insert(options.hessian.end(), {row, column});
      exact.push_back(value);
    }
    const Reader read([&](const mg::Estimate& e) {
      std::vector<mg::Statistic> found;
      found.reserve(rows.size());
      for (const auto& [row, column, value] : rows) found.push_back(e.hessian(row, column));
      return found;
    });
    expect_right(compile_pair(inputs.model(), options), read, exact);
  }
};
INSTANTIATE_TEST_SUITE_P(On, SecondOrderTruth, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(SecondOrderTruth, Short) { std::ranges::for_each(short_rows, expect_rows); }
TEST_P(SecondOrderTruth, Paths) {
  for (const std::string& name : long_rows) {
    // The reference works in double, and 252 steps of float32 part from it by more than one rounding.
    if (GetParam().backend != support::Backend::reference || !is_single()) expect_rows(name);
  }
}

TEST(SecondOrderTable, EveryOtherRowIsRefusedWithItsReason) {
  std::set<std::string> names;
  for (const support::Row& row : support::truth("jumps")) {
    if (row.text("quantity").starts_with("d2_")) names.insert(row.text("case"));
  }
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    support::JumpCase inputs(name);
    for (const support::JumpCase::Second& row : inputs.second_derivatives()) {
      if (!is_refused(name, row)) {
        EXPECT_EQ(std::ranges::count(short_rows, name) + std::ranges::count(long_rows, name), 1);
        continue;
      }
      const auto refused = std::ranges::find(refused_rows, name, [](const auto& entry) { return entry[0]; });
      expect_error([&] { mg::compile(inputs.model(), {.hessian = {row.row, row.column}}); },
                   {"second derivatives", (*refused)[2]});
    }
  }
}

TEST_P(SecondOrder, HoldsThroughEveryKindOfKink) {
  const mg::Param t("t", 0.5);
  const auto z = [] { return mg::standard_normal(); };
  expect_hessian([&] { return abs(z() - t); }, {t}, {2 * phi(0.5)});
  expect_hessian([&] { return min(z(), t); }, {t}, {-phi(0.5)});
  expect_hessian([&] { return max(Vector{t, z(), z()}); }, {t}, {2 * phi(0.5) * upper_tail(-0.5)});
  expect_hessian([&] { return sum(max(z() - t * Vector{1, 2}, 0)); }, {t}, {phi(0.5) + 4 * phi(1)});
  expect_hessian([&] { return mg::sum(3, [&](Int) { return max(z() - t, 0); }); }, {t}, {3 * phi(0.5)});
  expect_hessian([&] { return interpolate(Vector{-1, 0, 2}, Vector{0, 1, 0}, z() + t); }, {t},
                 {phi(1.5) - 1.5 * phi(0.5) + 0.5 * phi(1.5)});
  const auto ramp = [&] {
    const Real x = z() - t;
    return select_continuous(x > 0, 3 * x, x);
  };
  expect_hessian(ramp, {t}, {2 * phi(0.5)});
  expect_hessian([&] { return square(max(mg::sample(mg::Poisson(2)) - t, 0)); }, {t}, {2 * (1 - std::exp(-2))});
}

TEST_P(SecondOrder, HoldsForEachEstimatorAndSampling) {
  const mg::Param mu("mu", 0.5), sd("sd", 1.5), p("p", 0.3);
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::antithetic, mg::Sampling::sobol}) {
    for (const auto& [continuous, discrete] :
         {std::pair(Estimator::pathwise, Estimator::enumerate), {Estimator::score, Estimator::score}}) {
      // Its mean is (mu^2 + sd^2) (2 p + 2 p^2).
      const auto model = [&, discrete = discrete] {
        const Real heads = mg::sum(2, [&](Int) { return mg::sample(mg::Bernoulli::from_prob(p), discrete); });
        return square(mg::sample(mg::Normal(mu, sd)) * heads);
      };
      expect_hessian(model, {mu, sd, p}, {1.56, 0, 3.2, 1.56, 9.6, 10},
                     {.sampling = sampling, .estimator = continuous});
    }
  }
}

TEST_P(SecondOrder, CountsAJumpBesideADiscreteDrawOnce) {
  const mg::Param a("a", 0.7), b("b", 1.2);
  for (const Estimator estimator : {Estimator::score, Estimator::enumerate}) {
    const auto model = [&] {
      const Real k = mg::sample(mg::Bernoulli::from_prob(b / 2), estimator);
      return select(a + mg::standard_normal() > 1, k, 0.0);
    };
    expect_hessian(model, {a, b}, {0.6 * 0.3 * phi(0.3), phi(0.3) / 2, 0});
  }
}

TEST_P(SecondOrder, HoldsWhereAFactorOfTheNoiseSetsTheSizeOfItsJump) {
  const mg::Param b("b", 1.2);
  const auto model = [&] {
    const Real x = b * mg::standard_normal();
    return select(x > 0.7, x, 0.0);
  };
  const double t = 0.7 / 1.2;  // the mean is b phi(t)
  expect_hessian(model, {b}, {phi(t) * t * t * (t * t - 1) / 1.2});
}

TEST(SecondDerivatives, AreRefusedAtTheKinkOfACdf) {
  const mg::Param a("a", 0.7);
  const auto model = [&] { return mg::Exponential(2).cdf(a + mg::standard_normal()); };
  expect_error([&] { support::on_cpu(model, {.hessian = {a}}); }, {"kink at the edge of its support"});
}

TEST_P(SecondOrder, HoldsInALoopThatEndsEarly) {
  const mg::Param p("p", 0.5);
  const auto tries = [&] {
    const auto step = [&](Int, Bool) { return mg::add_cost(1), mg::sample(mg::Bernoulli::from_prob(p)) > 0.5; };
    mg::fold_until(50, Bool(false), [](Bool done) { return done; }, step);
    return Real(0);
  };
  expect_hessian(tries, {p}, {16});
}

TEST_P(SecondOrder, HoldsThroughImplicitGradients) {
  const mg::Param a("a", 2.0), b("b", 3.0), low("low", 0.5);
  const mg::CompileOptions pathwise{.estimator = Estimator::pathwise};
  expect_hessian([&] { return mg::sample(mg::Beta(a, b)); }, {a, b}, {-6.0 / 125, -1.0 / 125, 4.0 / 125}, pathwise);
  expect_hessian([&] { return log(mg::sample(mg::Gamma(a / 8, 1))); }, {a}, {boost::math::polygamma(2, 0.25) / 64},
                 pathwise);
  // The mean above `low` is the hazard h, with h' = h (h - low).
  const double h = phi(0.5) / upper_tail(0.5), slope = h * (h - 0.5);
  expect_hessian([&] { return mg::sample(mg::TruncatedNormal(0, 1, low, INFINITY)); }, {low},
                 {slope * (2 * h - 0.5) - h});
  const auto cube_root = [&] {
    const Real found = stop_gradient(pow(support::per_sample(a), 1.0 / 3));
    return mg::implicit::value(found, [&](Real x) { return std::vector<mg::Partial>{{a, 1 / (3 * square(x))}}; });
  };
  expect_hessian(cube_root, {a}, {-2.0 / 9 * std::pow(2, -5.0 / 3)});
}

TEST_P(SecondOrder, GivesProductsForOutputsAndFunctionsOfMeans) {
  const mg::Param w("w", std::vector{0.5, -1.0, 2.0});
  const mg::Param scale("scale", 2.0);
  mg::Data step("step", std::vector{1.0, 0.0, -1.0});
  const mg::Output moments("moments");
  // With n = w . w, the outputs are scale * n and scale, and the objective is n^2.
  const auto model = [&] {
    const Real power = square(dot(w, mg::standard_normal(3)));
    moments.record(scale * Vector{power, 1});
    return square(mg::across::mean(power));
  };
  const Pair programs = compile_pair(model, {.hessian = {scale, w}, .hessian_along = {{w, step}}});
  const Reader read([&](const mg::Estimate& e) {
    std::vector<mg::Statistic> found;
    const mg::Estimate first = e.output(moments, 0);
    for (const mg::Statistics& part : {e.hessian_product(w), first.hessian_product(w), first.hessian(scale, w)})
      found.insert(found.end(), part.begin(), part.end());
    found.insert(found.end(),
                 {first.hessian_product(scale), e.hessian(w, w)[2], e.output(moments, 1).hessian(scale, scale)});
    return found;
  });
  expect_right(programs, read, {15, 12, -45, 4, 0, -4, 1, -2, 4, -3, 8, 0});
  step.set({0, 1, 0});
  expect_right(programs, read, {-4, 29, -16, 0, 4, 0, 1, -2, 4, -2, 8, 0});
}

/// Against differences of the gradient, which other tests check.
TEST(SecondDerivatives, OfEveryOperationMatchDifferences) {
  const std::vector<std::function<Real(const Vector&)>> functions{
      OF(sum(exp(x) * expm1(x) + log(x) * log1p(x) + sqrt(x) / x[0])),
      OF(sum(sin(x) * cos(x[1]) + tanh(x) + sigmoid(x) * softplus(x))),
      OF(sum(erf(x) * erfc(x[0]) + lgamma(x) + digamma(x * x[1]))),
      OF(normal_quantile(x[0]) * pow(x[1], x[2]) + pow(x[0], 2.5)),
      OF(logsumexp(x) * softmax(x)[1] + log_softmax(x)[0]),
      OF(dot(cumsum(x), x) * sum(concat(x, square(x)))),
      OF(sum(square(matvec(mg::Matrix(1, 3, x), exp(x))))),
      OF(mg::fold(5, x[0], [&](Int i, Real y) { return sin(y * x[i % 3]) + x[1]; })),
      OF(sum(square(mg::tabulate(3, [&](Int i) { return x[i] * x[2 - i]; })))),
      OF(mg::Gamma(x[0], x[1]).entropy() + mg::StudentT(x[2], x[0], x[1]).log_prob(1) +
         mg::Beta(x[1], x[2]).log_prob(x[0]))};
  for (std::size_t number = 0; number < functions.size(); ++number) {
    const std::vector point{0.3, 1.2, 2.1};
    mg::Param x("x", point);
    const mg::Program program = support::on_cpu([&] { return functions[number](support::per_sample(Vector(x))); },
                                                {.precision = Precision::float64, .hessian = {x}});
    const mg::Statistics hessian = program.estimate({.samples = 1}).hessian(x, x);
    for (int i = 0; i < 3; ++i) {
      const auto gradient_at = [&](double shift) {
        std::vector moved = point;
        moved[i] += shift;
        x.set(moved);
        return program.estimate({.samples = 1}).grad(x);
      };
      const mg::Statistics up = gradient_at(1e-5), down = gradient_at(-1e-5);
      for (int j = 0; j < 3; ++j) {
        const double expected = (up[j].mean - down[j].mean) / 2e-5;
        EXPECT_NEAR(hessian[3 * i + j].mean, expected, 1e-6 * (1 + std::abs(expected))) << "function " << number;
      }
    }
  }
}

TEST(SecondDerivatives, IntervalsCoverNinetyFivePercent) {
  const mg::Param mu("mu", 0.5), p("p", 0.3);
  const auto model = [&] { return max(mg::sample(mg::Normal(mu, 1)) + mg::sample(mg::Bernoulli::from_prob(p)), 0); };
  const Reader read([&](const mg::Estimate& e) { return std::vector{e.hessian(mu, mu), e.hessian(mu, p)}; });
  EXPECT_NEAR(support::coverage(support::on_cpu(model, {.hessian = {mu, p}}), read,
                                {0.3 * phi(1.5) + 0.7 * phi(0.5), upper_tail(0.5) - upper_tail(1.5)}, 2048),
              0.945, 0.025);
}

TEST(SecondDerivatives, AreRefusedWhereOnlyAGradientIsSound) {
  const mg::Param t("t", 0.5), other("other", 1.0);
  const auto refuses = [&](const support::Model& model, const std::string& reason) {
    mg::compile(model);
    expect_error([&] { mg::compile(model, {.hessian = {t}}); }, {"second derivatives", reason});
  };
  refuses([&] { return mg::custom_derivative(t, {{t, 1}}); }, "custom_derivative");
  refuses([&] { return square(straight_through(sigmoid(t + mg::standard_normal()))); }, "straight_through");
  refuses([&] { return mg::sample_with_log_prob(mg::Normal(t, 1), {.path_derivative = true}).log_prob; },
          "path_derivative");
  refuses([&] { return sqrt(max(t + mg::standard_normal(), 0)); }, "noise takes to 0");
  refuses([&] { return max(sin(mg::standard_normal()) - t, 0); }, "a jump in the slope");
  refuses([&] { return max(t * mg::standard_normal(100)); }, "more than 64");

  const auto model = [&] { return square(t * mg::standard_normal()); };
  expect_error([&] { mg::compile(model, {.hessian = {other}}); }, {"parameter other", "never read"});
  expect_error([&] { mg::compile(model, {.hessian = {t}, .value_only = true}); }, {"value_only and hessian"});
  expect_error([&] { mg::compile(model).estimate().hessian(t, t); }, {"no Hessian in parameter t"});
  expect_error([&] { mg::compile(model, {.hessian = {t}}).estimate().hessian_product(t); }, {"hessian_along"});
  const mg::Param w("w", std::vector<double>(257));
  const auto wide = [&] { return dot(w, w); };
  expect_error([&] { mg::compile(wide, {.hessian = {w}}); }, {"more than 256 rows"});
  expect_error([&] { mg::compile(wide, {.hessian_along = {{w, mg::Data("v", std::vector{1.0})}}}); },
               {"another shape"});
  expect_error([&] { mg::compile_external([&] { return Vector{model()}; }, {.compile = {.hessian = {t}}}); },
               {"outside cost"});
}

}  // namespace
