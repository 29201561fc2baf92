#include <algorithm>

#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::on_cpu;

class Minibatches : public support::OnBackend {
 protected:
  /// The sum over rows i of (z - i / 10)^2, where z ~ N(mu, 1).
  Real squares(int size) const {
    const Real z = mg::sample(mg::Normal(mu, 1));
    return mg::Minibatch(rows, size).sum([&](Int i) { return square(z - 0.1 * i); });
  }

  static constexpr int rows = 101;
  mg::Param<Real> mu{"mu", 1.0};
  std::vector<double> exact{rows * 2 - 2 * 505 + 3383.5, rows * 2 - 2 * 505};
};
INSTANTIATE_TEST_SUITE_P(On, Minibatches, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Minibatches, GiveTheWholeSumWithoutBias) {
  expect_right(compile_pair([&] { return squares(30); }), {mu}, exact);
}

TEST_P(Minibatches, ScaleTheCostsInsideThemAndCreditScoredDraws) {
  const auto model = [&] {
    return mg::Minibatch(rows, 50).sum([&](Int i) {
      mg::add_cost(i * mg::sample(mg::Bernoulli::from_prob(mu / 4)));
      return 1;
    });
  };
  expect_right(compile_pair(model), {mu}, {rows + 5050 / 4.0, 5050 / 4.0});
}

TEST_P(Minibatches, TakeNoRowTwiceAndAreSharedByAStep) {
  const std::uint64_t samples = GetParam().backend == support::Backend::reference ? 8 : 128;  // which is one batch
  for (const auto& [count, size] : {std::pair(1, 1), {64, 64}, {1000, 333}}) {
    const mg::Param marks("marks", std::vector<double>(count));
    const mg::Program program = compile([&, count = count, size = size] {
      const mg::Minibatch batch(count, size);
      return mg::sum(batch.size(), [&](Int k) { return marks[batch.row(k)]; });
    });
    mg::maximize(program, {.method = mg::Sgd{1}, .steps = 1, .samples = samples});
    const std::vector<double> first = marks.get();
    EXPECT_EQ(std::ranges::count(first, 1), size);
    EXPECT_EQ(std::ranges::count(first, 0), count - size);
    mg::maximize(program, {.method = mg::Sgd{1}, .steps = 3, .samples = samples, .seed = 1});
    EXPECT_EQ(std::ranges::count(marks.get(), 4) == size, size == count);
  }
}

TEST(Minibatch, HoldsEveryPairOfRowsEquallyOften) {
  constexpr int rows = 11, size = 4;
  const mg::Param pairs("pairs", std::vector<double>(rows * rows));
  const mg::Program program = on_cpu([&] {
    const mg::Minibatch batch(rows, size);
    return mg::sum(
        size, [&](Int a) { return mg::sum(size, [&](Int b) { return pairs[rows * batch.row(a) + batch.row(b)]; }); });
  });
  constexpr int steps = 20'000;
  mg::maximize(program, {.method = mg::Sgd{1.0 / steps}, .steps = steps, .samples = 1});
  for (int k = 0; k < rows * rows; ++k) {
    const double p = 1.0 * size / rows * (k % (rows + 1) == 0 ? 1 : (size - 1.0) / (rows - 1));
    EXPECT_NEAR(pairs.get()[k], p, 5 * std::sqrt(p * (1 - p) / steps)) << k;
  }
}

/// Nearly all of its noise is the minibatch's.
struct Rows {
  Real operator()() const {
    const Real z = mg::sample(mg::Normal(mu, 0.01));
    return mg::Minibatch(1001, 40).sum([&](Int i) { return z * i; });
  }
  mg::Param<Real> mu{"mu", 2.0};
  std::vector<double> exact{2 * 500'500, 500'500};
};

TEST(Minibatch, HasItsNoiseInTheErrorsOfAnEstimate) {
  const Rows model;
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::antithetic, mg::Sampling::sobol})
    EXPECT_NEAR(support::coverage(on_cpu(model, {.sampling = sampling}), {model.mu}, model.exact, 256), 0.945, 0.025);
}

TEST(Minibatch, HasItsNoiseInTheErrorsOfAStep) {
  const Rows model;
  constexpr int steps = 2000;
  int values = 0, gradients = 0;
  const auto count = [&](int, const mg::Estimate& e) {
    values += e.value().interval().contains(model.exact[0]) ? 1 : 0;
    gradients += e.grad(model.mu).interval().contains(model.exact[1]) ? 1 : 0;
    return true;
  };
  mg::minimize(on_cpu(model), {.method = mg::Sgd{1e-30}, .steps = steps, .samples = 64, .on_step = count});
  EXPECT_NEAR(1.0 * values / steps, 0.945, 0.025);
  EXPECT_NEAR(1.0 * gradients / steps, 0.945, 0.025);
}

TEST(Minibatch, RefusesWhatItCannotDo) {
  const auto one = [](Int) { return Real(1); };
  expect_error([&] { on_cpu([&] { return mg::Minibatch(10, 100).sum(one); }); }, {"100 out of 10", "order"});
  expect_error([&] { on_cpu([&] { return mg::Minibatch(10, 0).sum(one); }); }, {"0 out of 10"});
  expect_error([&] { on_cpu([] { return Real(mg::Minibatch(10, 3).row(3)); }).estimate(); }, {"is 3", "from 0 to 2"});
  expect_error([] { mg::Minibatch(10, 3); }, {"model"});
}

}  // namespace
