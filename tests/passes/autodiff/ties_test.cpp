// Samples that sit exactly on a kink. The gradient must be the derivative where there is one, and otherwise lie between
// the one-sided ones.
#include <random>

#include "tests/support/support.hpp"

namespace {

class Ties : public support::OnBackend {
 protected:
  static void expect_between(const support::Model& model, const mg::Param<Real>& param, double low, double high) {
    const Pair programs = compile_pair(model);
    expect_agreement(programs, {param});
    if (!is_fast()) return;
    const mg::Statistic slope = programs.own.estimate({.samples = 1 << 22}).grad(param);
    EXPECT_LT(5 * slope.std_error, 0.1 * (high - low));
    EXPECT_GE(slope.mean, low - 5 * slope.std_error);
    EXPECT_LE(slope.mean, high + 5 * slope.std_error);
  }
};
INSTANTIATE_TEST_SUITE_P(On, Ties, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Ties, AWholeOrderMeetsAWholeDemand) {
  const mg::Param order("order", 5.0);
  const auto newsvendor = [&] {
    const Real demand = mg::sample(mg::Poisson(5));
    return 3 * min(order, demand) + 2.5 * max(order - demand, 0) - 2.7 * order;
  };
  expect_between(newsvendor, order, -0.00798032742, 0.0797533575);
  // P(demand < 5) and P(demand <= 5), less 0.9.
  const auto pinball = [&] {
    const Real miss = mg::sample(mg::Poisson(5)) - order;
    return max(0.9 * miss, -0.1 * miss);
  };
  expect_between(pinball, order, 0.440493285 - 0.9, 0.615960655 - 0.9);
}

TEST_P(Ties, ASmoothLossWrittenWithKinksAtAZeroStart) {
  const mg::Param weight("weight", 0.0);
  const auto loss = [&] {
    const Real logit = weight * mg::sample(mg::Normal(1, 1));
    return max(logit, 0) - logit + log1p(exp(-abs(logit)));
  };
  expect_right(compile_pair(loss), {weight}, {std::log(2), -0.5});
}

TEST_P(Ties, KinksThatCancelHaveTheDerivative) {
  expect_at(OF(max(x[0], 0) - max(-x[0], 0) + 2 * (max(x[0], x[1]) + min(x[1], x[0]))), {0, 0}, {0, 3, 2});
  expect_at(OF(max(max(x[0], 0), 0) + min(x[0], 0) + abs(abs(x[1])) - 2 * max(0, x[1])), {0, 0}, {0, 1, -1});
  expect_at(OF(max(x) + min(x) + max(min(x[0], x[1]), x[0])), {1, 1}, {3, 2, 1});
  expect_at(OF(logsumexp(x) + sum(softmax(x) * Vector{1, 0})), {0, 0}, {std::log(2) + 0.5, 0.75, 0.25});
  expect_at(OF(select_continuous(x[0] > 0, x[0], 0) + select_continuous(x[0] < 0, x[0], 0) +
               select_continuous(x[1] >= 0, x[1], 0) + min(x[1], 0)),
            {0, 0}, {0, 1, 1});
  expect_at(OF(interpolate({0, 1, 2}, {0, 1, 4}, x[0]) - 2 * max(x[0] - 1, 0)), {1}, {1, 1});
  expect_at(OF(sum(max(matvec(mg::Matrix(1, 2, {2, 3}), x), 0)) + min(min(2 * x[0] + 3 * x[1], 0), 1)), {0, 0},
            {0, 2, 3});
}

TEST_P(Ties, SurviveTheRoundingOfAPrice) {
  mg::Param order("order", 1.0);
  mg::Data price("price", 1.0);
  const mg::Program program = compile([&] {
    const Real demand = mg::sample(mg::Poisson(stop_gradient(order)));
    return min(price * order, price * demand) + price * max(order - demand, 0) + price * min(order, demand) +
           max(price * order - price * demand, 0);
  });
  for (const double cost : {0.3, 0.7, 1.1, 3.3}) {
    for (int count = 1; count <= 12; ++count) {
      price.set(cost);
      order.set(count);
      EXPECT_NEAR(program.estimate({.samples = 64}).grad(order).mean, 2 * cost, 1e-5) << count;
    }
  }
}

TEST_P(Ties, AStockThatRunsOutExactly) {
  // What is sold and what is left add up to the first stock, whatever the demands are.
  const mg::Param first("first", 4.0);
  const auto model = [&] {
    using State = std::tuple<Real, Real>;
    const auto [stock, sold] = mg::fold(4, State(first, 0), [](Int, const State& s) {
      const Real demand = mg::sample(mg::Poisson(1.5));
      return State(max(std::get<0>(s) - demand, 0), std::get<1>(s) + min(demand, std::get<0>(s)));
    });
    return stock + sold;
  };
  EXPECT_NEAR(compile(model).estimate({.samples = 200}).grad(first).mean, 1, 1e-6);
}

/// A nest of kinks in x. Its constants are whole numbers, so most tie at x = 0.
template <class T>
T random_nest(std::mt19937& random, int depth, const T& x) {
  using std::abs, std::max, std::min;
  const auto small = [&] { return static_cast<int>(random() % 5) - 2; };
  if (depth == 0) {
    const int slope = small();
    const int offset = small() / 2;
    return slope * x + offset;
  }
  const T a = random_nest(random, depth - 1, x);
  const T b = random_nest(random, static_cast<int>(random() % depth), x);
  switch (random() % 4) {
    case 0: return max(a, b);
    case 1: return min(a, b);
    case 2: return abs(a) - b;
    default: return a - b;
  }
}

TEST_P(Ties, RandomNestsLieBetweenTheirOneSidedSlopes) {
  for (unsigned seed = 0; seed < (GetParam().backend == support::Backend::gpu ? 4U : 300U); ++seed) {
    const auto nest = [seed]<class T>(const T& x) {
      std::mt19937 random(seed);
      return random_nest(random, 2 + static_cast<int>(seed % 4), x) + 0 * x;
    };
    constexpr double step = 0x1p-12;
    const auto [low, high] = std::minmax({(nest(step) - nest(0.0)) / step, (nest(0.0) - nest(-step)) / step});
    const double slope = evaluate_at([&](const Vector& x) { return nest(x[0]); }, {0})[1];
    EXPECT_TRUE(low <= slope && slope <= high) << "seed " << seed << ": " << slope << " for " << low << " to " << high;
  }
}

}  // namespace
