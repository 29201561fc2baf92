// Derivatives across jumps, by example. This file compiles unchanged with plain g++ against the installed package, and
// exits 0. The exact values are from ../truth/jumps.csv.
#include <cmath>
#include <iostream>
#include <montegrad/montegrad.hpp>
#include <tuple>

namespace mg = montegrad;

namespace {

bool near(mg::Statistic estimate, double exact) {
  const bool ok = std::abs(estimate.mean - exact) <= 5 * estimate.std_error + 1e-4 * std::abs(exact) &&
                  estimate.std_error <= 0.02 * std::abs(exact);
  if (!ok) std::cout << estimate << " should be " << exact << '\n';
  return ok;
}

// A down-and-out call as its term sheet reads: no smoothing, and no conditioning by hand.
mg::Real barrier_call(int dates, mg::Real spot, mg::Real vol, mg::Real level) {
  const double dt = 1.0 / dates;
  const auto [price, alive] = mg::fold(dates, std::tuple{spot, true}, [&](mg::Int, auto state) {
    const auto [before, was_alive] = state;
    const mg::Real after = mg::sample(mg::LogNormal(log(before) + (0.05 - square(vol) / 2) * dt, vol * std::sqrt(dt)));
    return std::tuple{after, was_alive && after > level};
  });
  return std::exp(-0.05) * select(alive, max(price - 100, 0), 0.0);
}

// A parameter moves the jump itself. No score function covers that, so the library adds the boundary term unasked.
bool moving_barrier() {
  const mg::Param spot("spot", 100.0), vol("vol", 0.2), level("level", 90.0);
  const mg::Estimate e = mg::compile([&] { return barrier_call(12, spot, vol, level); }).estimate({.samples = 1 << 20});
  return near(e.value(), 9.57337242) && near(e.grad(spot), 0.742774123) && near(e.grad(vol), 23.4171607) &&
         near(e.grad(level), -0.220012037);
}

// Where the score function is valid too, one option asks for boundary terms instead. On a long path they have a small
// fraction of its variance.
bool daily_barrier() {
  const mg::Param spot("spot", 100.0), vol("vol", 0.2);
  const mg::Program program =
      mg::compile([&] { return barrier_call(252, spot, vol, 90); }, {.jumps = mg::Jumps::boundary});
  const mg::Estimate e = program.estimate({.samples = 1 << 18});
  return near(e.grad(spot), 0.807214665) && near(e.grad(vol), 14.4762633);
}

// An (s, S) stock policy: below `low`, order up to `high`. Each order changes everything that follows it.
bool reorder_point() {
  const mg::Param low("low", 15.0), high("high", 65.0);
  const mg::Program cost = mg::compile([&] {
    mg::fold(50, mg::Real(high), [&](mg::Int, mg::Real stock) {
      const mg::Real left = stock - mg::sample(mg::Normal(20, 6));
      const mg::Bool order = left < low;
      mg::add_cost((max(left, 0) + 9 * max(-left, 0) + select(order, 64 + 2 * (high - left), 0.0)) / 50);
      return select(order, high, left);
    });
  });
  const mg::Estimate e = cost.estimate({.samples = 1 << 22});
  const auto close = [](mg::Statistic s, double exact) {
    return std::abs(s.mean - exact) < 5 * s.std_error && s.std_error < 0.003;
  };
  return near(e.value(), 89.6755718) && close(e.grad(low), 0.0190378180) && close(e.grad(high), 0.0409528072);
}

}  // namespace

int main() try {
  return moving_barrier() && daily_barrier() && reorder_point() ? 0 : 1;
} catch (const mg::Error& error) {
  std::cout << error.what() << '\n';
  return 2;
}
