#include <numbers>
#include <random>
#include <set>

#include "kernels/philox.hpp"
#include "tests/support/buffers.hpp"

namespace {

namespace kernels = mg::kernels;

TEST(Noise, UniformsStayStrictlyInsideTheUnitInterval) {
  EXPECT_GT(kernels::open_unit(0U), 0);
  EXPECT_LT(kernels::open_unit(~0U), 1);
  EXPECT_GT(kernels::open_unit(0ULL), 0);
  EXPECT_LT(kernels::open_unit(~0ULL), 1);
}

TEST(Noise, BoxMullerMatchesTheExactFormula) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const kernels::u64 radius = random() >> (trial % 64), angle = random();
    const auto expect_near = [&](double a, double b, double u, double turn, double tolerance) {
      const double r = std::sqrt(-2 * std::log(u)) * (angle >> 63 != 0 ? -1 : 1);
      EXPECT_NEAR(a, r * std::sin(std::numbers::pi * turn), tolerance * std::max(std::abs(r), 1.0));
      EXPECT_NEAR(b, r * std::cos(std::numbers::pi * turn), tolerance * std::max(std::abs(r), 1.0));
    };
    double a = 0, b = 0;
    kernels::box_muller(radius, angle, a, b);
    expect_near(a, b, kernels::open_unit(radius), kernels::open_unit(angle << 1) - 0.5, 2e-15);
    float c = 0, d = 0;
    const auto high = static_cast<kernels::u32>(radius >> 32), turn = static_cast<kernels::u32>(angle >> 32);
    kernels::box_muller(high, turn, c, d);
    expect_near(c, d, kernels::half_open_unit(high), static_cast<int>(turn << 1) * 0x1p-32, 4e-7);
  }
}

ON_EVERY_SETUP(RawNoise);

/// Every way that noise is packed: shared by samples, by steps and by elements, and nested.
Vector all_packings() {
  const Vector steps = mg::tabulate(6, [](Int) { return mg::standard_normal(); });
  const Vector nested =
      mg::tabulate(2, [](Int) { return mg::fold(5, 0.0, [](Int, Real) { return mg::standard_uniform(); }); });
  const Vector in_loop = mg::fold(2, Vector::filled(3, 0), [](Int, const Vector&) { return mg::standard_uniform(3); });
  std::vector<Real> scalars(14);
  for (std::size_t k = 0; k < scalars.size(); ++k)
    scalars[k] = k % 2 == 0 ? mg::standard_normal() : mg::standard_uniform();
  return concat(concat(concat(steps, nested), concat(in_loop, Vector(scalars))), mg::standard_normal(5));
}

TEST_P(RawNoise, HasTheSameBitsAsTheReferenceAndNeverRepeats) {
  constexpr std::size_t samples = 300;
  const auto draws_on = [&](const mg::CompileOptions& options) {
    return support::collect(mg::compile_external(all_packings, {.compile = options}), options, samples,
                            0x123456789abcdefULL);
  };
  std::vector<double> own;
  with_options({}, [&](const mg::CompileOptions& options) { own = draws_on(options); });
  ASSERT_EQ(own.size(), 30 * samples);
  EXPECT_EQ(own, draws_on({.device = mg::Device::reference, .precision = GetParam().precision}));
  // Among 9,000 values of 24 bits, a few coincide by chance.
  EXPECT_GE(std::set(own.begin(), own.end()).size(), own.size() - (is_single() ? 5 : 0));
}

TEST_P(RawNoise, TwoDrawsAreNeverMerged) {
  const auto model = [] {
    const mg::Normal d(0, 1);
    const Real first = mg::sample(d);
    return square(first - mg::sample(d));
  };
  expect_right(compile_pair(model), {}, {2});
}

}  // namespace
