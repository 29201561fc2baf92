// Several outputs, functions of expectations and second derivatives, by example. This file compiles unchanged with
// plain g++ against the installed package, and exits 0. The exact values are Black and Scholes's, or the lognormal's.
#include <cmath>
#include <iostream>
#include <montegrad/montegrad.hpp>
#include <vector>

namespace mg = montegrad;

namespace {

bool near(mg::Statistic estimate, double exact) {
  const bool ok = std::abs(estimate.mean - exact) <= 5 * estimate.std_error + 1e-4 * std::abs(exact) &&
                  estimate.std_error <= 0.02 * std::abs(exact);
  if (!ok) std::cout << estimate << " should be " << exact << '\n';
  return ok;
}

struct Market {
  mg::Param<mg::Real> spot{"spot", 100.0}, vol{"vol", 0.2, mg::Bounds::positive()};

  mg::Vector calls() const {
    const mg::Real price = mg::sample(mg::LogNormal(log(spot) + 0.05 - square(vol) / 2, vol));
    return std::exp(-0.05) * max(price - mg::Vector{90, 100, 110}, 0);
  }
};

// One run gives every price and the whole Jacobian. Each element of an output is an Estimate of its own.
bool several_outputs() {
  const Market market;
  const mg::Output prices("prices");
  const mg::Estimate e = mg::compile([&] { prices.record(market.calls()); }).estimate({.samples = 1 << 22});
  const mg::Estimate low = e.output(prices, 0), high = e.output(prices, 2);
  const double correlation = e.covariance(prices, 0, 2) / (low.value().std_error * high.value().std_error);
  return near(low.value(), 16.6994484) && near(high.value(), 6.04008813) && near(high.grad(market.vol), 39.5760480) &&
         correlation > 0.8 && correlation < 1;
}

// `across` holds what is taken across samples. Its results are the same in every sample. The objective here is the
// square of a mean, which is not the mean of a square.
bool calibration() {
  const Market market;
  const mg::Data quotes("quotes", std::vector{18.1407630, 12.3359989, 8.02638469});  // priced at a vol of 0.25
  const mg::Program misfit = mg::compile([&] { return sum(square(mg::across::mean(market.calls()) - quotes)); });
  const mg::Estimate e = misfit.estimate({.samples = 1 << 22});
  if (!near(e.value(), 9.57755272) || !near(e.grad(market.vol), -377.015961)) return false;

  // A quasi-Newton search on fixed noise, which adds samples until the answer is steady. It needs no learning rate.
  const mg::Solution solution = mg::Solver(misfit, {.params = {market.vol}}).minimize();
  return solution.converged() && std::abs(market.vol.get() - 0.25) < 0.002;
}

// Value at risk, and the mean of the losses beyond it.
bool risk() {
  const mg::Param scale("scale", 0.5);
  const auto loss = [&] { return mg::sample(mg::LogNormal(0, scale)); };
  const mg::Estimate at =
      mg::compile([&] { return mg::across::quantile(loss(), 0.95); }).estimate({.samples = 1 << 22});
  const mg::Estimate beyond =
      mg::compile([&] { return mg::across::tail_mean(loss(), 0.95); }).estimate({.samples = 1 << 22});
  return near(at.value(), 2.27601661) && near(at.grad(scale), 3.74371417) && near(beyond.value(), 2.85859130) &&
         near(beyond.grad(scale), 6.12406426);
}

// Gamma, vanna and volga, through the kink of the payoff. For vector parameters `hessian` is a row-major range.
bool second_derivatives() {
  const Market market;
  const mg::Program call = mg::compile([&] { return market.calls()[1]; }, {.hessian = {market.spot, market.vol}});
  const mg::Estimate e = call.estimate({.samples = 1 << 24});
  return near(e.grad(market.spot), 0.636830651) && near(e.hessian(market.spot, market.spot), 0.0187620173) &&
         near(e.hessian(market.spot, market.vol), -0.281430260) && near(e.hessian(market.vol, market.vol), 9.85005911);
}

}  // namespace

int main() try {
  return several_outputs() && calibration() && risk() && second_derivatives() ? 0 : 1;
} catch (const mg::Error& error) {
  std::cout << error.what() << '\n';
  return 2;
}
