// Prices and sensitivities of four options, beside their known values.
#include "greeks.hpp"

#include <array>
#include <cstdio>
#include <iostream>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;
using Model = std::function<mg::Real()>;

void price() {
  const examples::Options options;
  const auto results = [&](const mg::Estimate& e) {
    return std::array{e.value(), e.grad(options.spot), e.grad(options.vol), e.grad(options.rate)};
  };
  const auto from_formula = [&](const Model& formula) {
    const auto [value, delta, vega, rho] =
        results(mg::compile(formula, {.device = mg::Device::reference}).estimate({.samples = 1}));
    return std::array{value.mean, delta.mean, vega.mean, rho.mean};
  };
  const auto show = [&](const char* option, const Model& model, std::uint64_t samples,
                        const std::array<double, 4>& known) {
    const mg::Program program = mg::compile(model);
    const mg::Estimate estimate = program.estimate({.samples = samples});
    std::cout << option << ": " << program.draws().at(0) << '\n';
    const std::array names{"price", "delta", "vega", "rho"};
    for (std::size_t k = 0; k < names.size(); ++k) {
      const mg::Statistic s = results(estimate).at(k);
      std::printf("  %-6s %10.6f +- %.6f   known %10.6f\n", names.at(k), s.mean, s.std_error, known.at(k));
    }
    for (const std::string& warning : estimate.warnings()) std::cout << "  warning: " << warning << '\n';
  };

  show(
      "European", [&] { return options.european(); }, 1 << 26,
      from_formula([&] { return options.european_formula(options.spot); }));
  show("Digital", [&] { return options.digital(); }, 1 << 26, from_formula([&] { return options.digital_formula(); }));
  // This one has no formula. The known values are from bench/peers/reference.py.
  show("Asian", [&] { return options.asian(); }, 1 << 18, {5.7818, 0.58914, 21.7554, 24.5782});
  show(
      "Barrier", [&] { return options.down_and_out(); }, 1 << 23,
      from_formula([&] { return options.down_and_out_formula(); }));
}

}  // namespace

int main() { return examples::run(price); }
