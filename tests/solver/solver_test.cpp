#include <sstream>

#include "tests/support/support.hpp"

namespace {

using support::expect_error;

ON_EVERY_SETUP(Solvers);

void expect_fitted(const mg::Solution& solution, const mg::Param<Real>& param, double exact) {
  ASSERT_TRUE(solution.converged()) << solution;
  EXPECT_EQ(solution.param(param).mean, param.get());
  EXPECT_NEAR(param.get(), exact, 5 * solution.param(param).std_error + 1e-5 * std::abs(exact)) << solution;
}

bool says(const mg::Solution& solution, const std::string& part) {
  std::ostringstream text;
  text << solution;
  return text.str().find(part) != std::string::npos;
}

TEST_P(Solvers, MatchMoments) {
  const mg::Param shape("shape", 1.0, mg::Bounds::positive()), rate("rate", 1.0, mg::Bounds::positive());
  const mg::Program misfit = compile([&] {
    const Real x = shape / rate + sqrt(shape) / rate * mg::standard_normal();
    return square(mg::across::mean(x) - 2) + square(mg::across::variance(x) - 0.8);
  });
  const mg::Solution solution =
      mg::Solver(misfit, is_fast() ? mg::SolverOptions{} : mg::SolverOptions{.min_samples = 128, .max_samples = 256})
          .minimize();
  expect_fitted(solution, shape, 5);
  expect_fitted(solution, rate, 2.5);
  EXPECT_LT(solution.param(shape).std_error, is_fast() ? 0.01 : 1);
}

TEST(Solver, HandlesKinksJumpsScoresAndQuantiles) {
  mg::Param x("x", 0.7);
  const auto solve = [&](const support::Model& model, double exact) {
    x.set(0.7);
    expect_fitted(mg::Solver(mg::compile(model), {.relative_error = 0.01}).minimize(), x, exact);
  };
  const auto demand = [] { return mg::sample(mg::Exponential(1)); };
  solve([&] { return x - 4 * min(x, demand()); }, std::log(4.0));
  solve([&] { return -select(demand() > x / 2, x, 0.0); }, 2);
  solve([&] { return square(mg::sample(mg::Poisson(exp(x))) - 5); }, std::log(4.5));
  solve([&] { return mg::across::quantile(x * mg::standard_normal() + 2 * (1 - x) * mg::standard_normal(), 0.9); },
        0.8);
  solve([&] { return mg::across::tail_mean(x * mg::standard_normal() + 2 * (1 - x) * mg::standard_normal(), 0.9); },
        0.8);
}

TEST(Solver, ErrorsCoverNinetyFivePercent) {
  mg::Param a("a", 1.0), b("b", 1.0);
  const mg::Program regression = support::on_cpu([&] {
    const Real x = mg::sample(mg::Normal(2, 1));
    return square(a + b * x - square(x));
  });
  int covered = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    a.set(1), b.set(1);
    const mg::Solution s = mg::Solver(regression, {.min_samples = 4096, .max_samples = 4096, .seed = seed}).minimize();
    covered += (s.param(a).interval().contains(-3) ? 1 : 0) + (s.param(b).interval().contains(4) ? 1 : 0);
  }
  EXPECT_NEAR(covered, 945, 30);
}

TEST(Solver, FollowsANarrowValleyAndAnyUnits) {
  for (const double unit : {1.0, 1e-6, 1e6}) {
    const mg::Param x("x", -1.2 * unit), y("y", 1.0);
    const mg::Program valley = mg::compile([&] { return square(1 - x / unit) + 100 * square(y - square(x / unit)); });
    const mg::Solution solution = mg::Solver(valley).minimize();
    expect_fitted(solution, x, unit);
    expect_fitted(solution, y, 1);
  }
}

TEST(Solver, MaximisesAVectorFromZero) {
  const mg::Param loc("loc", std::vector<double>(40));
  const mg::Param fixed("fixed", 3.0);
  const mg::Program fit = mg::compile(
      [&] { return -sum(square(loc + mg::standard_normal(40) - mg::tabulate(40, [&](Int i) { return i / fixed; }))); });
  const mg::Solution solution = mg::Solver(fit, {.params = {loc}, .std_error = 0.005}).maximize();
  ASSERT_TRUE(solution.converged()) << solution;
  for (int i = 0; const mg::Statistic& s : solution.param(loc)) {
    EXPECT_NEAR(s.mean, i++ / 3.0, 5 * s.std_error);
    EXPECT_LE(s.std_error, 0.005);
  }
  EXPECT_EQ(fixed.get(), 3);
  expect_error([&] { solution.param(fixed); }, {"not one that this Solver fitted"});
}

TEST(Solver, StopsAtABoundAndStepsBackFromAFailure) {
  const mg::Param share("share", 0.5, {0, 1}), free("free", 8.0);
  const mg::Program program = mg::compile(
      [&] { return square(share - 2 + 0.1 * mg::standard_normal()) + (free - share * log(free - 0.001) / 100); });
  const mg::Solution solution = mg::Solver(program).minimize();
  EXPECT_NEAR(free.get(), 0.011, 1e-4) << solution;
  EXPECT_TRUE(solution.converged()) << solution;
  EXPECT_NEAR(share.get(), 1, 1e-5);
  EXPECT_TRUE(says(solution, "share ended at its bound"));
}

TEST(Solver, SaysWhyItDidNotConverge) {
  mg::Param a("a", 1.0), b("b", 1.0);
  const auto fails = [&](const support::Model& model, const mg::SolverOptions& options, const std::string& reason) {
    a.set(1), b.set(1);
    const mg::Solution solution = mg::Solver(mg::compile(model), options).minimize();
    EXPECT_FALSE(solution.converged());
    EXPECT_TRUE(says(solution, reason)) << solution;
  };
  const auto bowl = [&] { return square(a - 3 + mg::standard_normal()); };
  fails([&] { return a * mg::standard_uniform(); }, {.max_iterations = 20}, "still moving after 20");
  fails([&] { return square(a + b - 3 + mg::standard_normal()); }, {.max_samples = 1 << 16}, "flat or falls away");
  fails([&] { return square(a - 3) - square(b - 1); }, {.max_samples = 1 << 16}, "flat or falls away");
  fails(bowl, {.std_error = 1e-4, .max_samples = 1 << 16}, "times its target");
  fails(bowl, {.on_step = [](int, const mg::Estimate&) { return false; }}, "on_step stopped it");
}

TEST(Solver, MistakesAreNamedAndLoseNothing) {
  const mg::Param a("a", 1.0), unread("unread", 1.0);
  const mg::Param wide("wide", std::vector<double>(257));
  const mg::Program bowl = mg::compile([&] { return square(a - 3 + mg::standard_normal()); });
  expect_error([&] { mg::Solver(bowl, {.params = {unread}}).minimize(); }, {"unread is not one of this program's"});
  expect_error([&] { mg::Solver(bowl, {.std_error = -1}).minimize(); }, {"std_error is -1"});
  expect_error([&] { mg::Solver(bowl, {.min_samples = 8}).minimize(); }, {"min_samples is 8"});
  expect_error([&] { mg::Solver(bowl, {.max_iterations = 0}).minimize(); }, {"max_iterations is 0"});
  expect_error([&] { mg::Solver(mg::compile([&] { return dot(wide, wide); })).minimize(); },
               {"257 parameter elements"});
  expect_error([&] { mg::Solver(mg::compile([&] { return Real(a); }, {.value_only = true})).minimize(); },
               {"value_only"});
  expect_error([&] { mg::Solver([&](const mg::RunOptions&) { return bowl.estimate(); }).minimize(); },
               {"Pass on the RunOptions"});
  const auto gives_up = [](int step, const mg::Estimate&) { return step < 1 ? true : throw mg::Error("enough"); };
  expect_error([&] { mg::Solver(bowl, {.on_step = gives_up}).minimize(); }, {"enough"});
  EXPECT_EQ(a.get(), 1);
}

}  // namespace
