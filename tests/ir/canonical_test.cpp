#include "tests/support/support.hpp"

namespace {

namespace mg = montegrad;
using mg::Real;

ON_EVERY_SETUP(OrderOfEvaluation);

TEST_P(OrderOfEvaluation, ChangesNoBitWhileTheDrawsKeepTheirs) {
  const mg::Param a("a", 0.7), b("b", 1.3);
  const auto gradient = [&](std::array<int, 4> order) {
    const auto step = [&](mg::Int, Real x) {
      const std::array<std::function<Real()>, 4> makers{[&] { return sin(a * x); }, [&] { return b * tanh(x); },
                                                        [&] { return x / (a + b); },
                                                        [&] { return mg::sample(mg::Normal(cos(x), a)); }};
      std::array<Real, 4> terms;
      for (const int k : order) terms[k] = makers[k]();
      return terms[0] * terms[1] + terms[2] + terms[3];
    };
    const mg::Estimate e = compile([&] { return square(mg::fold(3, Real(b), step)); }).estimate({.samples = 256});
    return std::pair(e.grad(a).mean, e.grad(b).mean);
  };
  const auto first = gradient({0, 1, 2, 3});
  EXPECT_EQ(gradient({3, 2, 1, 0}), first);
  EXPECT_EQ(gradient({1, 3, 0, 2}), first);
}

}  // namespace
