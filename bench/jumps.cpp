#include "jumps.hpp"

#include <cmath>
#include <tuple>

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Bool, mg::Int, mg::Real;
using Inputs = const std::vector<Real>&;

Real one_if(Bool condition) { return select(condition, 1.0, 0.0); }
Real normal(Real loc, Real scale) { return mg::sample(mg::Normal(loc, scale)); }

Real next_price(Real price, Real vol, double dt) {
  return mg::sample(mg::LogNormal(log(price) + (0.05 - square(vol) / 2) * dt, vol * std::sqrt(dt)));
}

Real barrier(Real spot, Real vol, Real level, Real strike) {
  const auto [price, alive] = mg::fold(252, std::tuple{spot, true}, [&](Int, auto state) {
    const Real next = next_price(std::get<0>(state), vol, 1.0 / 252);
    return std::tuple{next, std::get<1>(state) && next > level};
  });
  return std::exp(-0.05) * select(alive, max(price - strike, 0), 0.0);
}

Real digital(Inputs x) {
  return std::exp(-0.05) *
         one_if(mg::fold(252, x[0], [&](Int, Real price) { return next_price(price, x[1], 1.0 / 252); }) > 100);
}

Real worst_of(Inputs x) {
  const Real rho = x[0], a = normal(0, 1), b = normal(rho * a, sqrt(1 - square(rho)));
  const Real c = normal(rho / (1 + rho) * (a + b), sqrt(1 - 2 * square(rho) / (1 + rho)));
  const auto price = [](Real shock, double vol) { return 100 * exp(0.05 - vol * vol / 2 + vol * shock); };
  return std::exp(-0.05) * one_if(min(min(price(a, 0.2), price(b, 0.25)), price(c, 0.3)) > 90);
}

Real copula(Inputs x) {
  const Real market = normal(0, 1), level = normal_quantile(Real(0.05));
  return one_if(mg::sum(10, [&](Int) { return one_if(normal(sqrt(x[0]) * market, sqrt(1 - x[0])) < level); }) > 2.5);
}

Real autocallable(Inputs x) {
  mg::fold(12, std::tuple{x[0], true}, [&](Int i, auto state) {
    const auto [before, alive] = state;
    const Real price = next_price(before, x[1], 0.25);
    const Bool called = i < 11 && price > x[2];
    const Real repaid = select(i < 11, 100 * one_if(called), select(price > x[4], 100, price));
    mg::add_cost(select(alive, exp(-0.0125 * (Real(i) + 1)) * (2 * one_if(price > x[3]) + repaid), 0.0));
    return std::tuple{price, alive && !called};
  });
  return 0;
}

Real inventory(Inputs x) {
  mg::fold(50, x[1], [&](Int, Real stock) {
    const Real left = stock - normal(x[2], x[3]);
    const Bool order = left < x[0];
    mg::add_cost((max(left, 0) + 9 * max(-left, 0) + select(order, 64 + 2 * (x[1] - left), 0.0)) / 50);
    return select(order, x[1], left);
  });
  return 0;
}

/// With a volatility for each date.
Real barrier_on_a_curve(Inputs x) {
  const auto vols = mg::Vector(std::span<const Real>(x).subspan(2));
  const auto [price, alive] = mg::fold(252, std::tuple{x[0], true}, [&](Int i, auto state) {
    const Real next = next_price(std::get<0>(state), vols[i], 1.0 / 252);
    return std::tuple{next, std::get<1>(state) && next > x[1]};
  });
  return select(alive, max(price - 100, 0), 0.0);
}

}  // namespace

mg::Program JumpModel::compile(bool has_gradient, const mg::CompileOptions& options) const {
  std::vector<Real> inputs;
  inputs.reserve(params.size());
  for (const auto& param : params) inputs.emplace_back(param.get());
  const auto model = [&] {
    if (has_gradient) inputs.assign(params.begin(), params.end());
    return cost(inputs);
  };
  return mg::compile(model, options);
}

std::vector<JumpModel> jump_models() {
  using Param = mg::Param<Real>;
  const Param spot("spot", 100.0), vol("vol", 0.2), level("level", 90.0);
  std::vector curve{spot, level};
  for (int date = 0; date < 252; ++date) curve.emplace_back("vol" + std::to_string(date), 0.2);
  return {{"barrier", 1 << 15, {spot, vol}, [](Inputs x) { return barrier(x[0], x[1], 90, 100); }},
          {"digital", 1 << 15, {spot, vol}, digital},
          {"worst_of", 1 << 21, {Param("rho", 0.5)}, worst_of},
          {"copula", 1 << 19, {Param("rho", 0.3)}, copula},
          {"barrier_level",
           1 << 15,
           {spot, vol, level, Param("strike", 100.0)},
           [](Inputs x) { return barrier(x[0], x[1], x[2], x[3]); },
           false},
          {"barrier_curve", 1 << 15, curve, barrier_on_a_curve, false},
          {"autocallable",
           1 << 19,
           {spot, vol, Param("call", 100.0), Param("coupon", 70.0), Param("protection", 60.0)},
           autocallable,
           false},
          {"inventory",
           1 << 17,
           {Param("low", 15.0), Param("high", 65.0), Param("mean", 20.0), Param("sd", 6.0)},
           inventory,
           false}};
}

Workload one_step_survival(bool by_hand) {
  const mg::Param start("start", std::log(100.0)), vol("vol", 0.2);
  const auto model = [=] {
    const Real drift = (0.05 - square(vol) / 2) / 12, scale = vol / std::sqrt(12.0), level = std::log(90.0);
    const auto [last, weight] = mg::fold(12, std::tuple<Real, Real>(start, 1), [&](Int, auto state) {
      const Real loc = std::get<0>(state) + drift;
      const Real survives = 0.5 * erfc((level - loc) / (scale * std::sqrt(2.0)));
      const Real next = by_hand ? loc - scale * normal_quantile(survives * mg::standard_uniform())
                                : mg::sample(mg::TruncatedNormal(loc, scale, level, INFINITY));
      return std::tuple{next, std::get<1>(state) * survives};
    });
    mg::add_cost(weight * max(exp(last) - 100, 0));
  };
  return {.samples = 1 << 17, .params = {start, vol}, .model = model, .nudge = [] {}};
}

}  // namespace bench
