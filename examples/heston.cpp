// Calibrates Heston's five parameters to 30 option quotes. The quotes come from the same simulation, with other noise
// and known parameters, so the fit can be checked.
#include <array>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <montegrad/montegrad.hpp>
#include <tuple>
#include <vector>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

struct Heston {
  mg::Param<mg::Real> start, reversion, level, vol_of_vol, correlation;

  explicit Heston(const std::array<double, 5>& x)
      : start("start", x[0], mg::Bounds::positive()),
        reversion("reversion", x[1], mg::Bounds::positive()),
        level("level", x[2], mg::Bounds::positive()),
        vol_of_vol("vol of vol", x[3], mg::Bounds::positive()),
        correlation("correlation", x[4], {-1, 1}) {}

  /// Ten strikes at each of three months, a year and two years. Given the path of the variance the price is lognormal,
  /// so each option's value on that path is Black's formula.
  mg::Vector prices() const {
    constexpr double dt = 1.0 / 24;
    // Alfonsi's implicit step for the volatility, which keeps it positive.
    const mg::Real damping = 1 + reversion * dt / 2, floor = (reversion * level - square(vol_of_vol) / 4) * dt / 2;
    const auto step = [&](mg::Int, auto state) {
      const auto [vol, variance, shock] = state;
      const mg::Real noise = std::sqrt(dt) * mg::standard_normal();
      const mg::Real half = (vol + vol_of_vol / 2 * noise) / (2 * damping);
      return std::tuple{half + sqrt(square(half) + softplus(1e5 * floor) / (1e5 * damping)),
                        variance + square(vol) * dt, shock + vol * noise};
    };
    std::tuple<mg::Real, mg::Real, mg::Real> state(sqrt(start), 0, 0);
    std::vector<mg::Vector> by_date;
    for (const auto& [steps, years] : {std::pair(6, 0.25), {18, 1.0}, {24, 2.0}}) {
      state = mg::fold(steps, state, step);
      const auto [vol, variance, shock] = state;
      const mg::Real log_forward = correlation * shock - square(correlation) * variance / 2;
      const mg::Real spread = sqrt((1 - square(correlation)) * variance);
      // Puts below the money and calls above it, on a spot of 100 with no interest.
      const mg::Vector log_strikes =
          0.2 * std::sqrt(years) * mg::Vector{-1.8, -1.4, -1, -0.6, -0.2, 0.2, 0.6, 1, 1.3, 1.6};
      const mg::Vector side{-1, -1, -1, -1, -1, 1, 1, 1, 1, 1};
      const auto chance = [&](const mg::Vector& d) { return erfc(side * d * -std::sqrt(0.5)) / 2; };
      const mg::Vector d = (log_forward - log_strikes) / spread + spread / 2;
      by_date.push_back(100 * side * (exp(log_forward) * chance(d) - exp(log_strikes) * chance(d - spread)));
    }
    return concat(concat(by_date[0], by_date[1]), by_date[2]);
  }
};

void calibrate() {
  const std::array<double, 5> known{0.04, 1.5, 0.06, 0.3, -0.6};
  const mg::Output prices("prices");
  const Heston market(known);
  const mg::Estimate priced =
      mg::compile([&] { prices.record(market.prices()); }, {.sampling = mg::Sampling::sobol, .value_only = true})
          .estimate({.samples = 1 << 21, .seed = 1});
  std::vector<double> quoted(priced.output_size(prices));
  for (int k = 0; double& quote : quoted) quote = priced.output(prices, k++).value().mean;

  const Heston model({0.09, 0.7, 0.09, 0.15, -0.1});
  const mg::Data quotes("quotes", quoted);
  const mg::Program misfit = mg::compile([&] { return sum(square(mg::across::mean(model.prices()) - quotes)); });
  const mg::Solution fit = mg::Solver(misfit).minimize();
  std::cout << fit << '\n';
  for (int k = 0;
       const auto& param : {model.start, model.reversion, model.level, model.vol_of_vol, model.correlation}) {
    std::printf("%-12s %9.5f +- %.5f   known %9.5f\n", param.name().c_str(), fit.param(param).mean,
                fit.param(param).std_error, known.at(k++));
  }
}

}  // namespace

int main() { return examples::run(calibrate); }
