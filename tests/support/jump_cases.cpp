#include "tests/support/jump_cases.hpp"

#include "tests/support/truth.hpp"

namespace support {
namespace {

using Inputs = JumpCase;
using Case = std::function<Real(Inputs&)>;

Real one_if(Bool condition) { return select(condition, 1.0, 0.0); }
Real drawn(Real loc, Real scale) { return mg::sample(mg::Normal(loc, scale)); }

Real next_price(Real price, Real vol, Real rate, double dt) {
  return mg::sample(mg::LogNormal(log(price) + (rate - square(vol) / 2) * dt, vol * std::sqrt(dt)));
}

Case european(int steps, bool is_digital) {
  return [=](Inputs& in) {
    const Real vol = in("vol", 0.2), rate = in("rate", 0.05), strike = in("strike", 100);
    const Real price =
        mg::fold(steps, in("spot", 100), [&](Int, Real s) { return next_price(s, vol, rate, 1.0 / steps); });
    return exp(-rate) * (is_digital ? one_if(price > strike) : max(price - strike, 0));
  };
}

Case barrier(int steps, double upper) {
  return [=](Inputs& in) {
    const Real vol = in("vol", 0.2);
    const auto [price, alive] = mg::fold(steps, std::tuple{in("spot", 100), true}, [&](Int, auto state) {
      const Real next = next_price(std::get<0>(state), vol, 0.05, 1.0 / steps);
      const Bool above = std::get<1>(state) && next > in("lower", 90);
      return std::tuple{next, upper > 0 ? above && next < in("upper", upper) : above};
    });
    return std::exp(-0.05) * select(alive, max(price - in("strike", 100), 0), 0.0);
  };
}

Case phoenix(double protection) {
  return [=](Inputs& in) {
    mg::fold(12, std::tuple{in("spot", 100), true}, [&](Int i, auto state) {
      const auto [before, was_alive] = state;
      const Real next = next_price(before, in("vol", 0.25), 0.03, 0.25);
      const Bool called = i < 11 && next > in("call", 100);
      const Real repaid = select(i < 11, 100 * one_if(called), select(next > in("protection", protection), 100, next));
      mg::add_cost(
          select(was_alive, exp(-0.0075 * (Real(i) + 1)) * (2 * one_if(next > in("coupon_level", 70)) + repaid), 0.0));
      return std::tuple{next, was_alive && !called};
    });
    return Real(0);
  };
}

Real worst_of(Inputs& in) {
  const Real rho = in("rho", 0.5), market = drawn(0, 1);
  const Vector vols{0.2, 0.25, 0.3};
  const Vector shocks = sqrt(rho) * market + sqrt(1 - rho) * mg::standard_normal(3);
  return std::exp(-0.05) *
         one_if(min(in("spot", 100) * exp(0.05 - square(vols) / 2 + vols * shocks)) > in("strike", 90));
}

Real copula(Inputs& in) {
  const Real rho = in("rho", 0.3), market = drawn(0, 1), level = normal_quantile(in("prob", 0.05));
  return one_if(mg::sum(10, [&](Int) { return one_if(drawn(sqrt(rho) * market, sqrt(1 - rho)) < level); }) > 2.5);
}

Real inventory(Inputs& in) {
  const Real high = in("S", 65);
  mg::fold(50, high, [&](Int, Real stock) {
    const Real left = stock - drawn(in("mean", 20), in("sd", 6));
    const Bool order = left < in("s", 15);
    mg::add_cost((max(left, 0) + 9 * max(-left, 0) + select(order, 64 + 2 * (high - left), 0.0)) / 50);
    return select(order, high, left);
  });
  return 0;
}

Real merton(Inputs& in) {
  const Real vol = in("vol", 0.2), intensity = in("intensity", 0.8), mean = in("jump_mean", -0.1),
             sd = in("jump_sd", 0.15);
  const Real diffusion = drawn(0.05 - square(vol) / 2 - intensity * expm1(mean + square(sd) / 2), vol);
  const Real count = mg::sample(mg::Poisson(intensity));
  const Real price = in("spot", 100) * exp(diffusion + drawn(count * mean, sqrt(count) * sd));
  return std::exp(-0.05) * select(price > 100, price - 100, 0.0);
}

Real lognormal(Inputs& in) { return mg::sample(mg::LogNormal(in("mu", 0.1), in("sigma", 0.5))); }

Real portfolio_loss(Inputs& in) {
  const Real rho = in("rho", 0.3), first = mg::standard_normal(), second = mg::standard_normal();
  return -(in("w1", 0.6) * (in("mu1", 0.05) + in("sd1", 0.15) * first) +
           in("w2", 0.4) * (0.08 + in("sd2", 0.25) * (rho * first + sqrt(1 - square(rho)) * second)));
}

const std::map<std::string, Case>& cases() {
  static const std::map<std::string, Case> all{
      {"digital_1", european(1, true)},
      {"digital_252", european(252, true)},
      {"call_1", european(1, false)},
      {"call_252", european(252, false)},
      {"barrier_12", barrier(12, 0)},
      {"barrier_252", barrier(252, 0)},
      {"double_barrier_52", barrier(52, 130)},
      {"phoenix", phoenix(60)},
      {"phoenix_equal_levels", phoenix(70)},
      {"worst_of", worst_of},
      {"copula", copula},
      {"inventory", inventory},
      {"floor", [](Inputs& in) { return square(floor(in("theta", 2.5) * drawn(in("mu", 1), 1))); }},
      {"two_roots",
       [](Inputs& in) {
         const Real x = drawn(in("mu", 0.3), 1);
         return select(square(x) > in("theta", 1.5), x + 2, 0.0);
       }},
      {"latent",
       [](Inputs& in) {
         const Real x = drawn(in("mu", 0.4), in("sigma", 1.2));
         return square(x - select(mg::sample(mg::Logistic(0, 1)) < x, 2.0, -1.0));
       }},
      {"crossing",
       [](Inputs& in) {
         const Real a = drawn(0, 1), b = drawn(0, 1);
         return one_if(a + b > 0 && b > in("theta", 0.3));
       }},
      {"coincident",
       [](Inputs& in) {
         const Real z = drawn(0, 1), theta = in("theta", 0.3);
         return one_if(z > theta) * (1 + one_if(exp(z) > exp(theta)));
       }},
      {"disc", [](Inputs& in) { return one_if(square(drawn(0, 1)) + square(drawn(0, 1)) > in("theta", 1.5)); }},
      {"uniform_sum",
       [](Inputs& in) {
         return one_if(mg::sample(mg::Uniform(0, 1)) + mg::sample(mg::Uniform(0, 1)) > in("theta", 0.3));
       }},
      {"merton", merton},
      {"poisson",
       [](Inputs& in) {
         const Real n = mg::sample(mg::Poisson(in("rate", 3)));
         return exp(-in("a", 0.4) * n) + square(n - in("b", 2));
       }},
      {"bernoulli",
       [](Inputs& in) {
         const Real first = mg::sample(mg::Bernoulli::from_logit(in("a", 0.3)));
         const Real second = mg::sample(mg::Bernoulli::from_logit(in("b", -0.7) + in("a", 0.3) * first));
         return square(first + 2 * second - in("c", 1.5));
       }},
      {"gamma",
       [](Inputs& in) {
         const Real x = mg::sample(mg::Gamma(in("concentration", 2.5), in("rate", 1.5)));
         return exp(-in("t", 0.7) * x) + log(x);
       }},
      {"gamma_tail",
       [](Inputs& in) {
         return one_if(mg::sample(mg::Gamma(in("concentration", 2.5), in("rate", 1.5))) > in("level", 2));
       }},
      {"lognormal_quantile", [](Inputs& in) { return mg::across::quantile(lognormal(in), 0.95); }},
      {"lognormal_cvar", [](Inputs& in) { return mg::across::tail_mean(lognormal(in), 0.95); }},
      {"portfolio_quantile", [](Inputs& in) { return mg::across::quantile(portfolio_loss(in), 0.99); }},
      {"portfolio_cvar", [](Inputs& in) { return mg::across::tail_mean(portfolio_loss(in), 0.99); }},
      {"ratio",
       [](Inputs& in) {
         const Real x = drawn(in("mu", 0.5), in("sigma", 1.2));
         const Real likelihood = exp(-square((in("y", 1.5) - x) / in("noise", 0.8)) / 2);
         return mg::across::mean(x * likelihood) / mg::across::mean(likelihood);
       }},
      {"ratio_tail",
       [](Inputs& in) {
         const Real x = drawn(in("mu", 0.5), in("sigma", 1.2)), is_in_tail = one_if(x > in("level", 1));
         return mg::across::mean(x * is_in_tail) / mg::across::mean(is_in_tail);
       }},
  };
  return all;
}

}  // namespace

JumpCase::JumpCase(const std::string& name) : name_(name) {
  for (const Row& row : truth("jumps", name)) {
    if (row.text("case") == name) rows_[row.text("quantity")] = row["value"];
  }
  // Tracing makes the parameters, and this trace is stopped before anything is compiled.
  struct Traced {};
  try {
    mg::compile([&] {
      model()();
      throw Traced();
    });
  } catch (const Traced&) {  // NOLINT(bugprone-empty-catch)
  }
}

Model JumpCase::model() {
  return [this] { return cases().at(name_)(*this); };
}

Real JumpCase::operator()(const std::string& name, double value) {
  if (!rows_.contains("d_" + name)) return value;
  return params_.try_emplace(name, name, value).first->second;
}

Params JumpCase::params() const {
  Params all;
  for (const auto& [quantity, exact] : rows_) {
    if (quantity.starts_with("d_")) all.emplace_back(params_.at(quantity.substr(2)));
  }
  return all;
}

std::vector<double> JumpCase::exact() const {
  std::vector<double> all{rows_.at("value")};
  for (const auto& [quantity, exact] : rows_) {
    if (quantity.starts_with("d_")) all.push_back(exact);
  }
  return all;
}

std::vector<JumpCase::Second> JumpCase::second_derivatives() const {
  std::vector<Second> all;
  for (const auto& [quantity, exact] : rows_) {
    if (!quantity.starts_with("d2_")) continue;
    const std::size_t gap = quantity.find('_', 3);
    all.push_back({params_.at(quantity.substr(3, gap - 3)), params_.at(quantity.substr(gap + 1)), exact});
  }
  return all;
}

}  // namespace support
