// One Gaussian problem under each estimator: z ~ Normal(mu, sigma), and the cost is (z - k)^2.
#include <cmath>
#include <cstdio>
#include <iostream>
#include <montegrad/montegrad.hpp>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

/// Of one sample's term. One run gives it to within about 9%, so this takes the mean of many.
double variance(const mg::Program& program, const mg::Param<mg::Real>& param) {
  constexpr std::uint64_t samples = 1 << 16, runs = 256;
  double total = 0;
  for (std::uint64_t seed = 0; seed < runs; ++seed)
    total += std::pow(program.estimate({samples, seed}).grad(param).std_error, 2);
  return total / runs * samples;
}

void show() {
  const mg::Param mu("mu", 1.0), sigma("sigma", 1.0);
  const double k = -3;
  const auto model = [&] { return square(mg::sample(mg::Normal(mu, sigma)) - k); };

  const auto print_row = [&](const char* name, const mg::CompileOptions& options) {
    const mg::Program program = mg::compile(model, options);
    std::printf("%-20s", name);
    for (const mg::Param<mg::Real>& param : {mu, sigma}) {
      const mg::Statistic gradient = program.estimate({.samples = 1 << 22}).grad(param);
      std::printf("%11.4f +- %.4f %9.1f", gradient.mean, gradient.std_error, variance(program, param));
    }
    std::printf("\n");
  };
  std::printf("%-20s%11s%20s%11s%20s\n", "", "d/d mu", "variance", "d/d sigma", "variance");
  std::printf("%-20s%11.4f%31.4f\n", "exact", 2 * (mu.get() - k), 2 * sigma.get());
  print_row("pathwise", {.estimator = mg::Estimator::pathwise});
  print_row("score", {.baseline = mg::Baseline::none, .estimator = mg::Estimator::score});
  print_row("score with baseline", {.estimator = mg::Estimator::score});

  std::cout << "\nEvery setting that applies, best first:\n" << mg::compare(model);
}

}  // namespace

int main() { return examples::run(show); }
