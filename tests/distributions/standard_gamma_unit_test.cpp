#include "host/distributions/standard_gamma.hpp"

#include "tests/support/support.hpp"
#include "tests/support/truth.hpp"

namespace {

using support::per_sample;

ON_EVERY_SETUP(ImplicitGammaDerivative);

TEST_P(ImplicitGammaDerivative, MatchesExactValues) {
  mg::Data a("a", 1.0), t("t", 0.0);
  const mg::Program program = compile([&] { return mg::distributions::log_gamma_slope(per_sample(a), per_sample(t)); });
  const auto slope = [&](double shape, double log_z) {
    a.set(shape);
    t.set(log_z - std::log(shape));
    return program.estimate({.samples = 1}).value().mean;
  };
  double worst = 0;
  for (const support::Row& row : support::truth("implicit"))
    worst = std::max(worst, std::abs(slope(row["alpha"], row["log_z"]) / row["dlog_z_dalpha"] - 1));
  RecordProperty("worst", testing::PrintToString(worst));
  EXPECT_LT(worst, is_single() ? 1e-4 : 1e-10);
  for (const auto& [shape, z, exact] : {std::tuple(3.0, 36.0, 2.8427935943),
                                        {100, 100, 1.0016683238},
                                        {180, 180, 1.0009264387},
                                        {1e4, 1e4, 1.0000166668}}) {
    EXPECT_NEAR(z * slope(shape, std::log(z)) / exact, 1, is_single() ? 1e-5 : 1e-10);
  }
  // From mpmath, where one method hands over to the next and each is at its worst.
  for (const auto& [shape, z, exact] : {std::tuple(0.001, 1.99, 723.149737300368),
                                        {0.001, 5.99, 873.725581958174},
                                        {0.5, 5.99, 3.62544617154608},
                                        {2.5, 3.49, 1.25709011610667},
                                        {2.5, 7.49, 1.75795335409197},
                                        {7.9, 8.89, 1.08282894190159},
                                        {19.0, 23.99, 1.13099937395021},
                                        {19.0, 24.01, 1.1314522749089}}) {
    EXPECT_NEAR(z * slope(shape, std::log(z)) / exact, 1, is_single() ? 1e-4 : 1e-10);
  }
}

}  // namespace
