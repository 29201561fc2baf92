// Prints, as CSV, the time and relative error of a daily barrier's delta and vega by each method, on one core.
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>

#include "jumps.hpp"

namespace {

namespace mg = montegrad;
using Greeks = std::array<double, 2>;

constexpr Greeks exact{0.8072146647271, 14.47626330406};  // from tests/truth/jumps.csv

void measure(const std::string& method, const std::function<Greeks(const mg::RunOptions&)>& estimate) {
  constexpr int seeds = 24;
  for (std::uint64_t samples = 1 << 9; samples <= 1 << 19; samples *= 4) {
    Greeks squares{};
    const auto start = std::chrono::steady_clock::now();
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      const Greeks found = estimate({.samples = samples, .seed = samples + seed, .threads = 1});
      for (const int k : {0, 1}) squares[k] += std::pow(found[k] / exact[k] - 1, 2) / seeds;
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::cout << method << ',' << taken.count() / seeds << ',' << std::sqrt(squares[0]) << ',' << std::sqrt(squares[1])
              << '\n';
  }
}

}  // namespace

int main() try {
  const bench::JumpModel barrier = bench::jump_models()[0];
  std::cout << "method,seconds,delta,vega\n";
  for (const mg::Jumps jumps : {mg::Jumps::boundary, mg::Jumps::automatic}) {
    const mg::Program program = barrier.compile(true, {.device = mg::Device::cpu, .jumps = jumps});
    measure(jumps == mg::Jumps::boundary ? "Boundary terms" : "Score function", [&](const mg::RunOptions& run) {
      const mg::Estimate e = program.estimate(run);
      return Greeks{e.grad(barrier.params[0]).mean, e.grad(barrier.params[1]).mean};
    });
  }

  // Central differences, with the same noise on both sides.
  std::array inputs{mg::Data("spot", 100.0), mg::Data("vol", 0.2)};
  const mg::Program plain =
      mg::compile([&] { return barrier.cost({inputs[0], inputs[1]}); }, {.device = mg::Device::cpu});
  for (const int percent : {1, 10}) {
    measure("Bump of " + std::to_string(percent) + "%", [&](const mg::RunOptions& run) {
      Greeks found{};
      for (const int k : {0, 1}) {
        const double middle = barrier.params[k].get(), step = middle * percent / 100;
        for (const int side : {-1, 1}) {
          inputs[k].set(middle + side * step);
          found[k] += side * plain.estimate(run).value().mean / (2 * step);
        }
        inputs[k].set(middle);
      }
      return found;
    });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
