// The price of a three-year autocallable note, and its sensitivity to the market and to every term, from one run.
#include <cmath>
#include <cstdio>
#include <iostream>
#include <montegrad/montegrad.hpp>
#include <tuple>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

void price() {
  constexpr int quarters = 12;
  constexpr double dt = 0.25, notional = 100;
  const mg::Param spot("spot", 100.0), vol("vol", 0.25), rate("rate", 0.03);
  const mg::Param call_level("call level", 100.0), coupon_level("coupon level", 70.0), protection("protection", 60.0);
  const mg::Param coupon("coupon", 2.0);

  // Each quarter it pays a coupon above one level, and is repaid early above another. If it lasts, it is repaid in full
  // above a third, and otherwise with the share.
  const mg::Program note = mg::compile([&] {
    mg::fold(quarters, std::tuple{mg::Real(spot), true}, [&](mg::Int quarter, auto state) {
      const auto [before, alive] = state;
      const mg::Real share =
          mg::sample(mg::LogNormal(log(before) + (rate - square(vol) / 2) * dt, vol * std::sqrt(dt)));
      const mg::Bool is_last = quarter == quarters - 1, called = share > call_level;
      const mg::Real repaid =
          select(is_last, select(share > protection, notional, share), select(called, notional, 0.0));
      const mg::Real paid = select(share > coupon_level, coupon, 0.0) + repaid;
      mg::add_cost(select(alive, paid * exp(-rate * dt * (mg::Real(quarter) + 1)), 0.0));
      return std::tuple{share, alive && !called};
    });
  });
  std::cout << note.explain() << '\n';

  // The known values are by quadrature, from tests/truth/make_jumps.py.
  const mg::Estimate e = note.estimate({.samples = 1 << 24});
  const auto show = [](const std::string& name, mg::Statistic s, double known) {
    std::printf("%-18s %10.5f +- %.5f   known %10.5f\n", name.c_str(), s.mean, s.std_error, known);
  };
  show("price", e.value(), 99.83729);
  for (const auto& [param, known] : {std::pair(spot, 0.15941),
                                     {vol, -43.84613},
                                     {rate, -47.11628},
                                     {call_level, 0.01718},
                                     {coupon_level, -0.10277},
                                     {protection, -0.12567},
                                     {coupon, 2.91224}})
    show("d/d " + param.name(), e.grad(param), known);
  for (const std::string& warning : e.warnings()) std::cout << "warning: " << warning << '\n';
}

}  // namespace

int main() { return examples::run(price); }
