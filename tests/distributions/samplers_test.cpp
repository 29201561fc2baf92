// Draws against independent CDFs.
#include <algorithm>

#include <gtest/gtest-spi.h>

#include "tests/support/buffers.hpp"
#include "tests/support/laws.hpp"

namespace {

using support::Law;

/// The count below each of many thresholds, the far tails among them, is binomial. A draw may be a few rounding steps
/// from its exact value, and one that would underflow is held at the smallest normal number.
void expect_fits(const Law& law, const Law::Numbers& arguments, std::vector<double> draws, bool single) {
  // The tests are not optimised, so the C library's sort is many times quicker than the template.
  std::qsort(draws.data(), draws.size(), sizeof(double), [](const void* a, const void* b) {
    const double x = *static_cast<const double*>(a), y = *static_cast<const double*>(b);
    return x < y ? -1 : x > y ? 1 : 0;
  });
  const auto count = static_cast<double>(draws.size());
  const double step = single ? 0x1p-23 : 0x1p-52, underflow = single ? 1e-37 : 1e-307;
  for (double logit = -9; logit <= 9; logit += 0.25) {
    const double x = draws[static_cast<std::size_t>(count / (1 + std::exp(-logit)))];
    const double rounding = law.discrete ? std::floor(x * step * 4) : 32 * step * std::abs(x) + underflow;
    const auto below = static_cast<double>(std::ranges::upper_bound(draws, x) - draws.begin());
    const double least = law.cdf(arguments, x - rounding), most = law.cdf(arguments, x + rounding);
    const auto margin = [&](double p) { return 5 * std::sqrt(count * p * (1 - p)) + 5; };
    ASSERT_GE(below, count * least - margin(least)) << "at " << x;
    ASSERT_LE(below, count * most + margin(most)) << "at " << x;
  }
}

class Samplers : public support::OnBackend {};
INSTANTIATE_TEST_SUITE_P(On, Samplers, testing::ValuesIn(support::every_fast_setup()), support::name_of);

TEST_P(Samplers, FitAnIndependentCdf) {
  for (const Law& law : support::laws()) {
    mg::Data arguments("arguments", law.cases[0]);
    // Arguments that vary by sample take other code than those computed once on the host.
    for (const bool varies : {false, true}) {
      with_options({}, [&](const mg::CompileOptions& options) {
        const mg::ExternalProgram program = mg::compile_external(
            [&] { return law.draw(varies ? support::per_sample(Vector(arguments)) : arguments).value; }, {options});
        for (const Law::Numbers& numbers : law.cases) {
          SCOPED_TRACE(law.name + testing::PrintToString(numbers));
          arguments.set(numbers);
          const int count = is_fast() ? 1 << 17 : 1 << 11;
          expect_fits(law, numbers, support::collect(program, options, count, varies ? 1 : 2), is_single());
        }
      });
    }
  }
}

TEST(Sampler, TheFitTestSeesAScaleThatIsOffByThreePercent) {
  const Law& normal = support::laws().at(0);
  static const std::vector<double> draws = mg::simulate([] { return mg::Normal(0, 1.03); }, 1 << 17);
  static const Law& law = normal;
  EXPECT_FATAL_FAILURE(expect_fits(law, {0, 1}, draws, false), "at ");
}

}  // namespace
