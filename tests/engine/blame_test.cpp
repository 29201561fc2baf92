// A NaN or an infinity names the line and the operation that first made it.
#include "tests/support/support.hpp"

namespace {

class Blame : public support::OnBackend {
 protected:
  static void expect_blamed(int line, const std::string& text, const std::function<Real(Real)>& f) {
    const mg::Param x("x", -2.0);
    const std::string start = "blame_test.cpp:" + std::to_string(line) + ": " + text;
    support::expect_error([&] { compile([&] { return f(support::per_sample(x)); }).estimate({.samples = 40}); },
                          {start});
    support::expect_error([&] { compile([&] { return f(x) + mg::standard_normal(); }).estimate({.samples = 40}); },
                          {start});
  }
};
INSTANTIATE_TEST_SUITE_P(On, Blame, testing::ValuesIn(support::every_setup()), support::name_of);

TEST_P(Blame, AFunctionOutsideItsDomain) {
  expect_blamed(__LINE__ + 2, "log(-2) is NaN", [](Real x) {
    const Real fine = sqrt(-x);
    const Real bad = log(x);
    return sin(bad) * fine;
  });
}

TEST_P(Blame, AnOperator) {
  expect_blamed(__LINE__ + 2, "-2 / 0 is -inf", [](Real x) {
    const Real zero = x + 2;
    const Real bad = x / zero;
    return bad - bad * x;
  });
}

TEST_P(Blame, NeverAnUnselectedArm) {
  expect_blamed(__LINE__ + 2, "sqrt(-4) is NaN", [](Real x) {
    const Real guarded = select_continuous(x > 0, x * log(x), 0);
    const Real bad = sqrt(x - 2);
    return guarded + bad;
  });
}

TEST_P(Blame, AnElementInALaterStepOfALoop) {
  expect_blamed(__LINE__ + 2, "log1p(-1) is -inf", [](Real x) {
    return mg::sum(4, [&](Int i) {
      const Vector bad = log1p(Vector{5, 4 + x} - i);
      return sum(bad);
    });
  });
}

TEST_P(Blame, AnOverflow) {
  expect_blamed(__LINE__ + 1, "exp(2000) is inf", [](Real x) {
    const Real bad = exp(-1000 * x);
    return bad / (1 + bad);
  });
}

TEST_P(Blame, ADensityOutsideItsSupport) {
  expect_blamed(__LINE__ + 1, "a log_prob is -inf", [](Real x) {
    const Real bad = mg::Exponential(1).log_prob(x);
    return bad + x;
  });
}

TEST_P(Blame, ANaNThatFailsALaterCheck) {
  const std::string line = std::to_string(__LINE__ + 2);
  const auto model = [] {
    const Real bad = sqrt(support::per_sample(-4));
    return mg::sample(mg::Normal(0, 2 * bad));
  };
  support::expect_error([&] { compile(model).estimate({.samples = 40}); },
                        {"scale is NaN", "blame_test.cpp:" + line + ", where sqrt(-4) is NaN"});
}

TEST_P(Blame, AnInfiniteSlope) {
  expect_blamed(__LINE__ + 2, "sqrt(0) is 0, and its slope there is infinite", [](Real x) {
    const Real fine = sqrt(x + 3);
    const Real bad = sqrt(x + 2);
    return fine * bad;
  });
}

}  // namespace
