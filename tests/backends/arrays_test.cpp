// Programs that run as arrays, against the reference, which shares only some passes with them.
#include "tests/support/support.hpp"
#include "training.hpp"

namespace {

using bench::Link;
using bench::Spelling;

class AsArrays : public support::OnBackend {
 protected:
  static void expect_like_the_reference(const bench::Workload& workload, const std::vector<std::uint64_t>& counts) {
    const auto model = [&] { return workload.model(), Real(0); };
    const mg::Program own = compile(model);
    const mg::Program reference =
        mg::compile(model, {.device = mg::Device::reference, .precision = GetParam().precision});
    for (const std::uint64_t samples : counts) {
      SCOPED_TRACE(samples);
      const auto found = support::flatten(own.estimate({.samples = samples, .seed = 4}), workload.params);
      const auto expected = support::flatten(reference.estimate({.samples = samples, .seed = 4}), workload.params);
      // An element may be a long sum that all but cancels, so its rounding is judged by the others.
      double squares = 0;
      for (const mg::Statistic& s : std::span(expected).subspan(1)) squares += s.mean * s.mean;
      const double typical = std::sqrt(squares / static_cast<double>(expected.size() - 1));
      for (std::size_t k = 0; k < expected.size(); ++k) {
        const double tolerance = (is_single() ? 3e-5 : 1e-11) * (std::abs(expected[k].mean) + typical);
        ASSERT_NEAR(found[k].mean, expected[k].mean, tolerance) << "component " << k;
        if (samples > 8) {
          ASSERT_NEAR(found[k].std_error, expected[k].std_error, tolerance) << "component " << k;
        }
      }
    }
  }

  support::OnlyPlan plan{"arrays"};
};
INSTANTIATE_TEST_SUITE_P(On, AsArrays, testing::ValuesIn(support::every_fast_setup()), support::name_of);

// No size is a multiple of a vector, a tile or a block of steps.

TEST_P(AsArrays, RegressionsAgreeWithTheReference) {
  expect_like_the_reference(bench::regression(Link::logistic, 4999, 13), {1, 19});
  expect_like_the_reference(bench::regression(Link::poisson, 2503, 21, Spelling::matvec), {7});
  expect_like_the_reference(bench::regression(Link::logistic, 1024, 9, Spelling::uniform_int, 301), {3});
  expect_like_the_reference(bench::likelihood(3001, 5), {1});
}

TEST_P(AsArrays, AHierarchyAgreesWithTheReference) { expect_like_the_reference(bench::hierarchy(701, 4507), {1, 11}); }

TEST_P(AsArrays, NetworksAgreeWithTheReference) {
  expect_like_the_reference(bench::autoencoder(50, 131, 75, 3), {5, 261});
  expect_like_the_reference(bench::policy_network(19, 11), {13});
}

TEST_P(AsArrays, RecurrencesAgreeWithTheReference) {
  const mg::Param w("w", 3, 3, {0.5, -0.2, 0.1, 0.3, 0.4, -0.6, -0.1, 0.2, 0.7});
  const mg::Param gains("gains", {0.3, 0.9, 0.6, 0.2});
  const auto network = [&] {
    const Vector last = mg::fold(203, mg::standard_normal(3), [&](Int i, const Vector& h) {
      const Vector next = tanh(matvec(w, h)) + gains[i % 4] * mg::standard_normal(3);
      // These costs leave the loop, while the gradient's loop still needs its tape.
      mg::add_cost(sum(sin(next) * exp(-square(h))) + gains[mg::sample(mg::UniformInt(4))]);
      return next;
    });
    mg::add_cost(sum(square(last)));
  };
  expect_like_the_reference({.params = {w, gains}, .model = network}, {1, 19});
}

TEST_P(AsArrays, ModelsThatCouldGrowQuicklyAgreeWithTheReference) {
  for (const bench::Growing& model : bench::growing()) {
    SCOPED_TRACE(model.name);
    expect_like_the_reference(model.make(model.size / 9 + 1), {model.name == "controls" ? 2000U : 8U});
  }
}

TEST_P(AsArrays, TheFirstSampleThatFailsIsNamed) {
  const mg::Param mu("mu", 3.0);
  const auto model = [&] {
    return mg::sum(300, [&](Int) { return mg::sample(mg::Normal(0, mg::sample(mg::Normal(mu, 0.85)))); });
  };
  const auto message = [](const mg::Program& program) -> std::string {
    try {
      program.estimate({.samples = 100});
    } catch (const mg::Error& error) {
      const std::string text = error.what();
      return text.substr(text.find("in sample"));
    }
    return "";
  };
  const std::string expected =
      message(mg::compile(model, {.device = mg::Device::reference, .precision = GetParam().precision}));
  EXPECT_NE(expected, "");
  EXPECT_EQ(message(compile(model)), expected);
}

TEST(Arrays, GiveTheSameBitsOnAnyThreadsAndInAnyShares) {
  const support::OnlyPlan plan("arrays");
  for (const auto& [make, samples] : std::vector<std::pair<std::function<bench::Workload()>, std::uint64_t>>{
           {[] { return bench::regression(Link::logistic, 50'001, 13); }, 3},
           {[] { return bench::regression(Link::logistic, 50'001, 13, Spelling::minibatch, 20'001); }, 70},
           {[] { return bench::hierarchy(5001, 30'001); }, 9},
           {[] { return bench::autoencoder(50, 301, 203, 5); }, 150},
           {[] { return bench::policy_network(32, 20); }, 300}}) {
    const auto trained = [&make = make, samples = samples](int threads) {
      const bench::Workload workload = make();
      const mg::Program program = mg::compile(workload.model, {.device = mg::Device::cpu});
      mg::maximize(program, {.steps = 2, .samples = samples, .threads = threads});
      const mg::RunOptions run{.samples = samples, .threads = threads};
      std::vector<mg::Share> shares;
      shares.reserve(threads);
      for (int index = 0; index < threads; ++index) shares.push_back(program.estimate_share(index, threads, run));
      std::vector<double> means;
      for (const mg::Statistic& s : support::flatten(program.merge(shares), workload.params)) means.push_back(s.mean);
      return means;
    };
    const std::vector<double> on_one = trained(1);
    for (const int threads : {2, 7}) EXPECT_TRUE(trained(threads) == on_one) << samples << " samples on " << threads;
  }
}

}  // namespace
