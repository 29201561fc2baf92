#include <algorithm>
#include <fstream>
#include <numbers>
#include <sstream>

#include "posteriors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/normal.hpp"
#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

namespace vi = mg::vi;
using support::expect_error;
using vi::Flat;

vi::Fit fit_on_cpu(const std::function<void(vi::Model&)>& model, vi::FitOptions options = {}) {
  options.device = mg::Device::cpu;
  return vi::fit(model, options);
}

/// Four thousand draws alone leave errors of 0.016 deviations in a mean, and 1.1% in a deviation.
void expect_moments(const vi::Fit& fit, const std::string& name, std::size_t k, double mean, double deviation,
                    double slack = 0.1) {
  EXPECT_NEAR(fit.mean(name).at(k), mean, slack * deviation) << name << k << '\n' << fit;
  EXPECT_NEAR(fit.deviation(name).at(k), deviation, slack * deviation) << name << k << '\n' << fit;
}

bool warns_of(const vi::Fit& fit, const std::string& part) {
  return std::ranges::any_of(fit.warnings(), [&](const std::string& w) { return w.find(part) != std::string::npos; });
}

ON_EVERY_SETUP(Fits);

TEST_P(Fits, FindAConjugatePosteriorAndItsEvidence) {
  const mg::Data y("y", std::vector{1.0, 2.0, 4.0});
  const auto model = [&](vi::Model& m) { m.observe(mg::Normal(m.latent("mu", mg::Normal(0, 1)), 1), y); };
  with_options({}, [&](const mg::CompileOptions& chosen) {
    const vi::Fit fit = vi::fit(model, {.device = chosen.device, .precision = chosen.precision});
    expect_moments(fit, "mu", 0, 1.75, 0.5);
    EXPECT_NEAR(fit.elbo().mean, -1.5 * std::log(2 * std::numbers::pi) - std::numbers::ln2 - (21 - 49.0 / 4) / 2, 1e-3);
    EXPECT_NEAR(fit.quantile("mu", 0.95)[0], 1.75 + 0.5 * 1.645, 0.08);
    EXPECT_TRUE(fit.converged() && fit.warnings().empty()) << fit;
  });
}

TEST(Fit, IsWithinAThirdOfADeviationOnModelsOfPosteriordbsKinds) {
  for (const bench::Posterior& posterior : bench::posteriors()) {
    const vi::Fit fit = fit_on_cpu(posterior.model, {.guide = vi::Guide::full_rank});
    EXPECT_TRUE(fit.converged()) << posterior.name << '\n' << fit;
    for (const support::Row& row :
         support::truth("posteriors", posterior.name.starts_with("radon") ? "radon" : posterior.name))
      EXPECT_NEAR(fit.mean(row.text("name")).at(std::stoi(row.text("element"))), row["mean"], 0.3 * row["deviation"])
          << posterior.name << row.line;
  }
}

TEST(Fit, EachGuideFindsItsOptimumUnderStrongCorrelationAndWildScales) {
  // x[i] / scale[i] = 100 + 10 f + e[i], for standard normals f and e.
  constexpr int size = 12;
  const auto scale = [](int i) { return std::pow(10, i / 2.0 - 3); };
  const auto model = [&](vi::Model& m) {
    std::vector<double> scales(size);
    for (int i = 0; i < size; ++i) scales[i] = scale(i);
    const Vector z = m.latent("x", Flat(), size) / Vector(scales) - 100;
    m.add_log_prob(-(dot(z, z) - square(sum(z)) * (100.0 / 1201)) / 2);
  };
  for (const vi::Guide guide : {vi::Guide::full_rank, vi::Guide::low_rank, vi::Guide::mean_field}) {
    const vi::Fit fit = fit_on_cpu(model, {.guide = guide, .rank = 2});
    const bool is_diagonal = guide == vi::Guide::mean_field;
    for (int i = 0; i < size; ++i)
      expect_moments(fit, "x", i, 100 * scale(i), scale(i) * std::sqrt(is_diagonal ? 1201.0 / 1101 : 101));
    EXPECT_TRUE(fit.converged()) << fit;
    EXPECT_EQ(warns_of(fit, "Pareto k"), is_diagonal) << fit;
  }
}

TEST(Fit, EachTransformHasItsJacobian) {
  // With no data the evidence is 1, and a wrong Jacobian would also move the moments.
  const vi::Fit fit = fit_on_cpu([](vi::Model& m) {
    m.latent("positive", mg::Gamma(30, 2));
    m.latent("share", mg::Beta(20, 30), 2);
    m.latent("simplex", mg::Dirichlet({20, 30, 50}));
    m.latent("factor", mg::LKJCholesky(3, 12));
    const Real top = m.latent("top", mg::Normal(3, 0.25));
    m.add_log_prob(mg::LogNormal(0, 0.2).log_prob(top - m.latent("under", Flat::below(top))));
    m.add_log_prob(mg::Beta(20, 20).log_prob(m.latent("inside", Flat::between(0, top)) / top) - log(top));
    m.observe(mg::DiagonalNormal({-2, 2}, {0.3, 0.3}), m.latent("ordered", Flat::ordered(), 2));
  });
  EXPECT_NEAR(fit.elbo().mean, -0.05, 0.05) << fit;
  expect_moments(fit, "positive", 0, 15, std::sqrt(7.5));
  expect_moments(fit, "share", 1, 0.4, std::sqrt(0.24 / 51));
  expect_moments(fit, "simplex", 2, 0.5, std::sqrt(0.25 / 101));
  expect_moments(fit, "factor", 6, 0, std::sqrt(1.0 / 26));
  expect_moments(fit, "under", 0, 1.9798, 0.324);
  expect_moments(fit, "inside", 0, 1.5, 0.266);
  expect_moments(fit, "ordered", 1, 2, 0.3);
}

TEST(Fit, SumsOutDiscreteLatentsAndDrawsThem) {
  const vi::Fit fit = fit_on_cpu([](vi::Model& m) {
    const Int k = m.latent("k", mg::Categorical::from_probs({0.5, 0.3, 0.2}));
    const Real x = m.latent("x", mg::Normal(0, 1));
    const Vector coins = m.latent("coins", mg::Bernoulli::from_prob(0.25), 2);
    m.observe(mg::Normal(x + k, 1), 1);
    m.record("heads", sum(coins));
    m.sum_out(mg::Bernoulli::from_prob(0.5), [&](Int j) { m.add_log_prob(log(1.0 + 2 * j)); });
  });
  const double side = std::exp(-0.25), total = 0.7 * side + 0.3, mean = (0.3 + 0.4 * side) / total;
  const double variance = (0.3 + 0.8 * side) / total - mean * mean;
  expect_moments(fit, "k", 0, mean, std::sqrt(variance));
  expect_moments(fit, "x", 0, (1 - mean) / 2, std::sqrt(0.5 + variance / 4));
  expect_moments(fit, "heads", 0, 0.5, std::sqrt(0.375));
  EXPECT_NEAR(fit.elbo().mean, std::log(2 * total / std::sqrt(4 * std::numbers::pi)), 0.01);
}

TEST(Fit, EndsOnAllTheRowsOfAMinibatchAndPredicts) {
  std::vector<double> values(2000);
  for (int i = 0; i < 2000; ++i) values[i] = 1e4 + i % 5;
  mg::Data y("y", values), noise("noise", std::vector{2.0});
  const vi::Fit fit = fit_on_cpu([&](vi::Model& m) {
    const mg::Normal law(m.latent("mu", Flat()), noise[0]);
    m.for_each(mg::Minibatch(y.size(), 50), [&](Int i) { m.observe(law, y[i]); });
    m.predict("next", law);
  });
  expect_moments(fit, "mu", 0, 10002, 2 / std::sqrt(2000));
  expect_moments(fit, "next", 0, 10002, 2);
  const std::vector<double> before = fit.draws("next", 5, 3);
  noise.set({50});
  EXPECT_EQ(fit.draws("next", 5, 3), before);
  EXPECT_NE(fit.draws("next", 5, 4), before);
}

TEST(Fit, SeesAJumpInTheDensity) {
  // The best normal has mean = scale * phi(t) and scale^2 = 1 - t * phi(t), at t = mean / scale.
  const vi::Fit fit =
      fit_on_cpu([](vi::Model& m) { m.add_log_prob(select(m.latent("x", mg::Normal(0, 1)) > 0, 1.0, 0.0)); });
  double t = 0;
  for (int k = 0; k < 20; ++k) t = support::phi(t) / (1 - t * support::phi(t));
  const double scale = std::sqrt(1 - t * support::phi(t));
  expect_moments(fit, "x", 0, t * scale, scale);
}

TEST(Fit, FindsAStartWhereTheUsualOnesFail) {
  const mg::Data income("income", std::vector{0.0, 1e5}), counts("counts", std::vector{100.0, 900.0});
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const auto regression = [&](vi::Model& m) {
      const Vector w = m.latent("w", Flat(), 2);
      m.for_each(2, [&](Int i) { m.observe(mg::Poisson::from_log_rate(w[0] + w[1] * income[i]), counts[i]); });
    };
    const vi::Fit fit = fit_on_cpu(regression, {.seed = seed});
    expect_moments(fit, "w", 1, 1e-5 * (std::log(9) + 1.0 / 200 - 1.0 / 1800), 1e-5 * std::sqrt(1.0 / 100 + 1.0 / 900));
    EXPECT_TRUE(fit.warnings().empty()) << fit;
  }
}

TEST(Fit, HasTheSameBitsForAnyThreads) {
  const auto with = [](int threads) {
    return fit_on_cpu(bench::posteriors()[0].model, {.seed = 7, .threads = threads}).draws("beta1", 3);
  };
  EXPECT_EQ(with(1), with(3));
}

TEST(Fit, WarnsOfWhatItCannotPinDown) {
  const vi::Fit improper =
      fit_on_cpu([](vi::Model& m) { m.latent("known", mg::Normal(0, 1)), m.latent("adrift", Flat()); });
  EXPECT_TRUE(!improper.converged() && warns_of(improper, "moved adrift")) << improper;
  const vi::Fit cut = fit_on_cpu([](vi::Model& m) { m.latent("x", mg::Normal(0, 1)); }, {.max_steps = 5});
  EXPECT_TRUE(!cut.converged() && cut.steps() == 5 && warns_of(cut, "did not converge")) << cut;
}

TEST(Fit, PassesOnTheModelsOwnWarnings) {
  const vi::Fit fit = fit_on_cpu([](vi::Model& m) {
    Real level = m.latent("x", mg::Normal(0, 1));
    m.for_each(3, [&](Int) { m.observe(mg::Normal(level += 1, 1), 0); });
  });
  EXPECT_TRUE(warns_of(fit, "updates a variable from outside")) << fit;
  EXPECT_EQ(fit.warnings().size(), 1U) << fit;
}

TEST(Fit, WritesCmdStansColumns) {
  const support::Folder folder;
  const auto named = [](const std::string& name) {
    return fit_on_cpu(
        [&](vi::Model& m) { m.record(name, mg::Matrix(2, 2, {1, 2, 3, m.latent("x", mg::Normal(0, 1))})); });
  };
  const vi::Fit fit = named("m");
  fit.write_csv(folder / "draws.csv", 3, 9);
  std::istringstream text(support::read_file(folder / "draws.csv"));
  std::string line;
  while (std::getline(text, line) && line.starts_with('#')) continue;
  EXPECT_EQ(line, "lp__,log_g__,x,m.1.1,m.2.1,m.1.2,m.2.2");
  for (const double x : fit.draws("x", 3, 9)) {
    std::vector<double> row(7);
    for (double& cell : row) (text >> cell).ignore();
    EXPECT_NEAR(row[0], std::log(support::phi(x)), 1e-12);
    EXPECT_EQ(std::vector(row.begin() + 2, row.end()), (std::vector<double>{x, 1, 3, 2, x}));
  }
  expect_error([&] { named("a,b").write_csv(folder / "draws.csv"); }, {"\"a,b\" cannot be a column"});
  expect_error([&] { fit.mean("y"); }, {"nothing named y", "x, m"});
  expect_error([&] { fit.draws("x", 0); }, {"0 draws"});
}

TEST(Fit, RefusesAModelThatItWouldGetWrong) {
  const auto refused = [](const std::function<void(vi::Model&, Real)>& rest, const std::string& part,
                          const vi::FitOptions& options = {}) {
    expect_error([&] { fit_on_cpu([&](vi::Model& m) { rest(m, m.latent("x", mg::Normal(0, 1))); }, options); },
                 {"fit_test.cpp", part});
  };
  refused([](vi::Model& m, Real x) { m.observe(mg::Normal(x + mg::sample(mg::Normal(0, 1)), 1), 0); },
          "latent, not sample");
  refused([](vi::Model& m, Real) { m.for_each(3, [&](Int) { m.latent("z", Flat()); }); }, "inside a loop");
  refused([](vi::Model& m, Real x) { m.record("x", x); }, "used twice");
  refused([](vi::Model& m, Real) { m.latent("k", mg::Poisson(1)); }, "no list of outcomes");
  refused([](vi::Model& m, Real) { m.latent("k", mg::Bernoulli::from_prob(0.5), 11); }, "1024 combinations");
  refused([](vi::Model& m, Real) { m.latent("v", Flat(), 0); }, "has size 0");
  refused([](vi::Model& m, Real) { m.latent("v", Flat::between(2, 1)); }, "upper bound less its lower is -1");
  refused([](vi::Model& m, Real x) { m.observe(mg::Exponential(exp(x)), -1); }, "could not start");
  refused([](vi::Model& m, Real x) { m.add_log_prob(x * mg::Minibatch(9, 3).row(0)); }, "Minibatch's row");
  refused([](vi::Model& m, Real) { m.latent("v", Flat(), 1024); }, "Guide::low_rank", {.guide = vi::Guide::full_rank});
  refused([calls = 0](vi::Model& m, Real) mutable { m.latent("v", Flat(), ++calls); }, "same each time");
  expect_error([] { fit_on_cpu([](vi::Model&) {}); }, {"no continuous latent"});
}

}  // namespace
