// A step that runs as arrays sums one gradient, and on a GPU stays there. None of that may show.
#include <cfloat>

#include "tests/support/support.hpp"

namespace {

using support::expect_error;

/// It has a parameter of each shape and each kind of bounds, a scored draw and a critic.
struct EveryKind {
  Real operator()() const {
    const Vector z = mg::sample(mg::DiagonalNormal(loc, Vector::filled(3, scale)));
    const Real coin = mg::sample(mg::Bernoulli::from_prob(p), {.baseline = critic});
    return sum(square(matvec(w, z) - capped)) + coin * z[0] + mg::sum(40, [&](Int i) { return sin(i * scale); });
  }
  support::Params params() const { return {loc, w, scale, p, capped, critic}; }
  std::vector<double> values() const {
    std::vector<double> all{scale.get(), p.get(), capped.get(), critic.get()};
    for (const std::vector<double>& part : {loc.get(), w.get()}) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  mg::Param<Vector> loc{"loc", {0.5, -1.0, 2.0}};
  mg::Param<mg::Matrix> w{"w", 2, 3, {1.0, 0.2, -0.4, 0.3, 0.6, 0.1}};
  mg::Param<Real> scale{"scale", 0.7, mg::Bounds::positive()}, p{"p", 0.3, {0, 1}}, capped{"capped", 0.0, {.high = 1}};
  mg::Param<Real> critic{"critic", 0.1};
};

class Steps : public support::OnBackend {
 protected:
  static bool go_on(int /*step*/, const mg::Estimate& /*estimate*/) { return true; }

  support::OnlyPlan plan{"arrays"};
};
INSTANTIATE_TEST_SUITE_P(On, Steps, testing::ValuesIn(support::every_fast_setup()), support::name_of);

TEST_P(Steps, HaveTheErrorsOfTheirOwnParametersWhenTheyAreReadLater) {
  const auto keep_in = [](std::vector<mg::Estimate>& kept) {
    return mg::TrainOptions{
        .method = mg::Sgd{0.002}, .steps = 3, .samples = 100, .on_step = [&](int, const mg::Estimate& e) {
          return kept.push_back(e), true;
        }};
  };
  const EveryKind own, other;
  std::vector<mg::Estimate> found, expected;
  mg::minimize(compile(own), keep_in(found));
  mg::minimize(mg::compile(other, {.device = mg::Device::reference, .precision = GetParam().precision}),
               keep_in(expected));
  for (const int step : {0, 2}) {
    const auto a = support::flatten(found[step], own.params()), b = support::flatten(expected[step], other.params());
    for (std::size_t k = 0; k < a.size(); ++k) {
      const double tolerance = (is_single() ? 1e-3 : 1e-10) * (std::abs(b[k].mean) + 1);
      EXPECT_NEAR(a[k].mean, b[k].mean, tolerance) << k;
      EXPECT_NEAR(a[k].std_error, b[k].std_error, tolerance) << k;
    }
  }
}

TEST_P(Steps, TakeTheGradientThatTheyReport) {
  const EveryKind model;
  std::vector<double> before = model.loc.get();
  const auto check = [&](int, const mg::Estimate& e) {
    for (const int k : {0, 1, 2}) EXPECT_EQ(model.loc.get()[k], before[k] - 0x1p-8 * e.grad(model.loc)[k].mean);
    before = model.loc.get();
    return true;
  };
  mg::minimize(compile(model), {.method = mg::Sgd{0x1p-8}, .steps = 2, .samples = 100, .on_step = check});
}

TEST_P(Steps, AreTheSameWithACallbackOrWithout) {
  for (const auto& [method, samples] :
       {std::pair<mg::Method, std::uint64_t>(mg::Adam{0.05}, 5), {mg::Sgd{0.001, 0.5}, 100}, {mg::Adam{0.05}, 700}}) {
    const EveryKind watched, alone;
    mg::TrainOptions options{.method = method, .steps = 20, .samples = samples, .schedule = mg::cosine_decay(0.1)};
    const mg::History quiet = mg::minimize(compile(alone), options);
    options.on_step = go_on;
    const mg::History seen = mg::minimize(compile(watched), options);
    EXPECT_EQ(alone.values(), watched.values());
    EXPECT_NE(alone.values(), EveryKind().values());
    for (int step = 0; step < options.steps; ++step) {
      EXPECT_EQ(quiet.values.at(step).mean, seen.values.at(step).mean);
      EXPECT_TRUE(samples <= 8 || quiet.values[step].std_error == seen.values[step].std_error);
    }
  }
}

TEST_P(Steps, ThatFailChangeNothing) {
  mg::Param x("x", 1.0), y("y", 1.0);
  const mg::Program checked = compile([&] { return x + y + mg::sample(mg::Normal(0, x)) * 0; });
  expect_error([&] { mg::minimize(checked, {.method = mg::Sgd{0.75}, .samples = 4}); }, {"step 2", "scale is -0.5"});
  EXPECT_EQ(x.get(), -0.5);
  EXPECT_EQ(y.get(), -0.5);

  x.set(1);
  mg::minimize(checked, {.method = mg::Sgd{0.125}, .steps = 4, .samples = 4, .params = {x}});
  EXPECT_EQ(x.get(), 0.5);
  EXPECT_EQ(y.get(), -0.5);

  const mg::Program level = compile([&] { return support::per_sample(x) + y; });
  const mg::Schedule jump = [](double done) { return done < 0.003 ? 1 : DBL_MAX; };
  expect_error([&] { mg::minimize(level, {.method = mg::Sgd{2}, .samples = 4, .schedule = jump}); }, {"step 3"});
  EXPECT_EQ(x.get(), -5.5);
}

TEST_P(Steps, KeepWhatWasDoneBeforeTheScheduleThrew) {
  const mg::Param x("x", 1.0);
  const mg::Program program = compile([&] { return support::per_sample(x); });
  int calls = 0;
  const mg::Schedule failing = [&](double) { return ++calls < 6 ? 1 : throw std::range_error("no more"); };
  EXPECT_THROW(mg::minimize(program, {.method = mg::Sgd{0.25}, .samples = 2, .schedule = failing}), std::range_error);
  EXPECT_EQ(calls, 6);
  EXPECT_EQ(x.get(), -0.25);
}

}  // namespace
