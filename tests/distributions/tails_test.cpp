// Small inputs of kinds that go wrong in other libraries.
#include "tests/support/support.hpp"

namespace {

using support::per_sample;

class Tails : public support::OnBackend {
 protected:
  /// The value of f at x and its derivative, computed in the program's precision.
  static std::pair<double, double> evaluate(const std::function<Real(Real)>& f, double at) {
    const mg::Param x("x", at);
    const mg::Estimate e = compile([&] { return f(per_sample(x)); }).estimate({.samples = 1});
    return {e.value().mean, e.grad(x).mean};
  }
  static void expect_relative(double got, double exact, double tolerance = 1e-5) {
    EXPECT_NEAR(got, exact, tolerance * std::abs(exact));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Tails, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Tails, DrawsThatWouldUnderflow) {
  const auto in_middle = [](Real z) { return select(z > 0.4 && z < 0.6, 1, 0); };
  const auto model = [&] {
    return in_middle(mg::sample(mg::Beta(0.001, 0.001))) + in_middle(mg::sample(mg::Dirichlet({0.001, 0.001}))[0]);
  };
  expect_right(compile_pair(model), {}, {2 * 4.04899e-4});
}

TEST_P(Tails, AComponentThatRoundsToZero) {
  const mg::Param a("a", {1e-30, 2.4, 4.0, 0.075});
  const mg::Estimate e = compile([&] { return sum(square(mg::sample(mg::Dirichlet(a)))); }).estimate({.samples = 256});
  for (const mg::Statistic& s : e.grad(a)) EXPECT_TRUE(std::isfinite(s.mean));
  EXPECT_TRUE(support::has_warning(e, "cannot be trusted"));
}

TEST_P(Tails, LargeCountsHaveTheRightMeanAndVariance) {
  mg::Data rate("rate", 1.0), power("power", 1.0);
  const Pair programs = compile_pair([&] {
    const Real z = (mg::sample(mg::Poisson(rate)) - rate) / sqrt(rate);
    return select(power == 1, z, z * z);
  });
  for (const double value : {1000.0, 3999.0, 1e10}) {
    rate.set(value);
    for (const int p : {1, 2}) {
      power.set(p);
      if (!is_single()) expect_agreement(programs, {});
      if (is_fast()) support::expect_unbiased(programs.own, {}, {p - 1.0});
    }
  }
}

TEST_P(Tails, TermsThatWouldCancel) {
  expect_relative(evaluate([](Real x) { return mg::Poisson(x).log_prob(per_sample(1e8)); }, 1e8).first, -10.129278906);
}

TEST_P(Tails, AWindowFarFromTheMode) {
  const auto [value, slope] =
      evaluate([](Real loc) { return mg::TruncatedNormal(loc, 0.01, -20, -1).log_prob(-15); }, 1.35);
  expect_relative(value, -1308989.9352);
  expect_relative(slope, -139999.57448);
}

TEST_P(Tails, ImpossibleOutcomesHaveALogMassOfMinusInfinity) {
  const auto model = [] {
    const Real zero = per_sample(0), never = -std::numeric_limits<double>::infinity();
    Real count = 0;
    for (const Real log_mass :
         {mg::Bernoulli::from_prob(zero).log_prob(1), mg::Bernoulli::from_logit(log(zero)).log_prob(1),
          mg::Poisson(zero).log_prob(1), mg::Binomial::from_prob(3, zero).log_prob(1),
          mg::Geometric::from_prob(1 - zero).log_prob(1), mg::NegativeBinomial::from_prob(3, zero).log_prob(1),
          mg::Categorical::from_probs({1, zero}).log_prob(1), mg::Poisson(1 + zero).log_prob(0.5),
          mg::UniformInt(3).log_prob(3 + zero)}) {
      count += select(log_mass == never, 1, 0);
    }
    return count;
  };
  EXPECT_EQ(compile(model).estimate({.samples = 1}).value().mean, 9);
}

TEST_P(Tails, DivergenceAtExtremeLogits) {
  for (const auto& [logit, exact] : {std::pair(10.3, 3.4639758e-4), {-6, -1.4799056e-2}, {30, 2.8072869e-12}}) {
    expect_relative(
        evaluate([](Real x) { return kl_divergence(mg::Bernoulli::from_logit(x), mg::Bernoulli::from_prob(0.5)); },
                 logit)
            .second,
        exact, 2e-5);
  }
}

TEST_P(Tails, DrawsOnTheBoundaryHaveAFiniteDensity) {
  const mg::Param logit("logit", -5.0);
  const auto model = [&] { return mg::sample_with_log_prob(mg::RelaxedBernoulli::from_logit(0.05, logit)).log_prob; };
  // The mean is log(T) - 2 + E|logit + L| / T + a term under 0.001, where L is standard logistic.
  expect_right(compile_pair(model), {logit},
               {std::log(0.05) - 2 + (5 + 2 * std::log1p(std::exp(-5))) / 0.05, -std::tanh(2.5) / 0.05});
}

TEST_P(Tails, APriorsDensityAtADrawThatRoundsToTheEdge) {
  const auto check = [](double at, auto make_q, auto make_prior, const std::vector<double>& exact) {
    const mg::Param p("p", at);
    const auto divergence = [&] {
      const auto [z, log_q] = mg::sample_with_log_prob(make_q(p));
      return log_q - make_prior().log_prob(z);
    };
    expect_right(compile_pair(divergence), {p}, exact);
    EXPECT_FALSE(support::has_warning(compile(divergence).estimate({.samples = 4096}), "often rounds"));
  };
  // Divergences from their closed forms, in mpmath. That of two logistics d apart is d coth(d / 2) - 2.
  check(0.2, [](Real b) { return mg::Beta(2, b); }, [] { return mg::Beta(0.5, 0.5); }, {1.28534988, -8.56773247});
  check(0.05, [](Real a) { return mg::Gamma(a, 1); }, [] { return mg::Gamma(0.5, 1); }, {6.82751599, -180.689561});
  check(
      0.05, [](Real a) { return mg::Dirichlet({a, 1, 1}); }, [] { return mg::Dirichlet({0.5, 0.5, 0.5}); },
      {7.28775476, -181.033491});
  const std::vector<double> logistics{0.626070571, 0.588973625};
  check(
      2, [](Real d) { return mg::RelaxedBernoulli::from_logit(0.1, d); },
      [] { return mg::RelaxedBernoulli::from_logit(0.1, 0); }, logistics);
  check(
      2, [](Real d) { return mg::RelaxedCategorical::from_logits(0.05, {d, 0}); },
      [] { return mg::RelaxedCategorical::from_logits(0.05, {0, 0}); }, logistics);
  check(12, [](Real m) { return mg::TanhNormal(m, 1); }, [] { return mg::TanhNormal(10, 1); }, {2, 2});
}

TEST_P(Tails, ALikelihoodWhoseArgumentRoundsToTheEdge) {
  const auto check = [](double at, auto cost, const std::vector<double>& exact) {
    const mg::Param p("p", at);
    const auto model = [&] { return cost(p); };
    expect_right(compile_pair(model), {p}, exact);
    EXPECT_FALSE(support::has_warning(compile(model).estimate({.samples = 4096}), "often rounds"));
  };
  // log(1 - z) is -Exponential(b) for z ~ Beta(1, b), and E log z = digamma(a) for z ~ Gamma(a, 1).
  const auto beta = [](Real b) { return mg::sample(mg::Beta(1, b)); };
  check(0.1,
        [&](Real b) {
          return mg::Bernoulli::from_prob(beta(b)).log_prob(0) + mg::Binomial::from_prob(3, beta(b)).log_prob(0);
        },
        {-40, 400});
  check(0.1,
        [&](Real b) {
          const Real z = beta(b);
          return mg::Dirichlet({1, 2}).log_prob({z, 1 - z});
        },
        {std::log(2) - 10, 100});
  check(0.02, [](Real a) { return mg::Poisson(2 * mg::sample(mg::Gamma(a, 1))).log_prob(1); },
        {-50.5447893 + std::log(2) - 0.04, 2501.59812 - 2});
  check(-10, [](Real loc) { return log(mg::sample(mg::TanhNormal(loc, 1)) + 1); }, {std::log(2) - 20, 2});
}

TEST_P(Tails, ACostThatMagnifiesTheRoundingOfADrawGivesAWarning) {
  mg::Data a("a", 1.0);
  const auto gammas = [&] { return mg::tabulate(2, [&](Int) { return mg::sample(mg::Gamma(a, 1)); }); };
  const auto warns = [&](auto cost) {
    const mg::Program program = compile(cost);
    const auto at = [&](double concentration) {
      a.set(concentration);
      return support::has_warning(program.estimate({.samples = 4096}), "often rounds");
    };
    EXPECT_FALSE(at(2));
    return at(0.002);
  };
  EXPECT_TRUE(warns([&] { return log(sin(gammas()[0] / 100)); }));
  EXPECT_TRUE(warns([&] {
    const Vector z = gammas();
    return z[0] / sum(z);
  }));
  EXPECT_TRUE(warns([&] { return log(1 - sqrt(mg::sample(mg::Beta(1, a)))); }));
  EXPECT_FALSE(warns([&] { return log(1 + sum(gammas())) + pow(gammas()[0], 1.5); }));
}

TEST_P(Tails, ALogOfAZeroThatAParameterMovesGivesAWarning) {
  mg::Param weight("weight", 0.0);
  const mg::Program mixture = compile([&] { return logsumexp(log(Vector{weight, 0, 1}) + mg::standard_normal(3)); });
  EXPECT_TRUE(support::has_warning(mixture.estimate({.samples = 64}), "a 0 that a parameter moves"));
  weight.set(0.5);
  EXPECT_FALSE(support::has_warning(mixture.estimate({.samples = 64}), "a 0 that a parameter moves"));
}

TEST_P(Tails, AMixtureWeightOfZeroThatADrawAndAParameterMoveIsAnError) {
  mg::Param share("share", 0.0);
  const mg::Program program = compile([&] {
    const Real weight = share * sigmoid(mg::standard_normal());
    return mg::logsumexp({log1p(-weight) - 4, log(weight) - 2});
  });
  support::expect_error([&] { program.estimate({.samples = 64}); },
                        {"tails_test.cpp:", "above 0, since a parameter moves it"});
  share.set(0.1);
  EXPECT_TRUE(program.estimate({.samples = 64}).warnings().empty());
}

TEST_P(Tails, AnImpossibleOutcomeThatNoParameterCanBringInIsNoError) {
  const mg::Param r("r", 0.8);
  const auto branching = [&] { return mg::fold(3, 1.0, [&](Int, Real n) { return mg::sample(mg::Poisson(n * r)); }); };
  expect_right(compile_pair(branching), {r}, {0.512, 1.92});
  const auto infection = [&] {
    const Real infected = mg::sample(mg::Bernoulli::from_prob(0.5));
    return mg::sample(mg::Binomial::from_prob(4, 1 - exp(-r * infected)));
  };
  expect_right(compile_pair(infection), {r}, {2 - 2 * std::exp(-0.8), 2 * std::exp(-0.8)});
  const auto masked = [&] { return Real(mg::sample(mg::Categorical::from_probs({1, 0, r}))); };
  expect_right(compile_pair(masked), {r}, {1.6 / 1.8, 2 / (1.8 * 1.8)});
  const auto clipped = [&] {
    return Real(mg::sample(mg::Bernoulli::from_prob(min(max(r + mg::sample(mg::Uniform(-2, 2)), 0), 1))));
  };
  expect_right(compile_pair(clipped), {r}, {0.575, 0.25});

  const auto carried = [&] {
    const auto generation = [&](Int, const Vector& rates) {
      return matvec(mg::Matrix(2, 2, {r, 0, 0, 1}),
                    {mg::sample(mg::Poisson(rates[0])), mg::sample(mg::Poisson(rates[1]))});
    };
    return mg::fold(2, Vector{r, 0}, generation)[0];
  };
  expect_right(compile_pair(carried), {r}, {0.512, 1.92});
  const auto rounded = [&] {
    return Real(mg::sample(mg::Bernoulli::from_prob(sigmoid(r + 200 * mg::sample(mg::Uniform(-1, 1))))));
  };
  expect_right(compile_pair(rounded), {r}, {0.502, 0.0025});

  const auto moving = [&] { return mg::sample(mg::Poisson((r - 0.8) * mg::standard_uniform())); };
  support::expect_error([&] { compile(moving).estimate({.samples = 64}); }, {"every outcome possible"});
}

TEST_P(Tails, ASaturatedTransform) {
  const auto [value, slope] = evaluate([](Real loc) { return mg::TanhNormal(loc, 0.1).latent_log_prob(loc); }, 10);
  expect_relative(value, 19.997352203);
  expect_relative(slope, 2);
}

}  // namespace
