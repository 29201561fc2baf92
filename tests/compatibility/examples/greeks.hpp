// Discounted payoffs of one-year options on a Black-Scholes asset.
#pragma once

#include <cmath>
#include <montegrad/montegrad.hpp>
#include <numbers>
#include <tuple>

namespace examples {

namespace mg = montegrad;

struct Options {
  static constexpr double strike = 100, barrier = 90;

  /// The log of the price `time` after it was `from`.
  mg::Normal log_price(mg::Real from, double time) const {
    return {from + (rate - square(vol) / 2) * time, vol * std::sqrt(time)};
  }
  mg::Real call_on(mg::Real price) const { return exp(-rate) * max(price - strike, 0); }

  mg::Real european() const { return call_on(exp(mg::sample(log_price(log(spot), 1)))); }

  /// The payoff jumps, so the draw is scored. That needs the spot inside the distribution, not multiplied on
  /// afterwards.
  mg::Real digital() const { return exp(-rate) * select(mg::sample(log_price(log(spot), 1)) > std::log(strike), 1, 0); }

  /// A call on the mean of daily prices. The call on their geometric mean has a formula, and serves as a control.
  mg::Real asian(int days = 252) const {
    using State = std::tuple<mg::Real, mg::Real, mg::Real>;
    const auto [last, total, total_of_logs] = mg::fold(days, State(0, 0, 0), [&](mg::Int /*day*/, const State& state) {
      const mg::Real log_return = mg::sample(log_price(std::get<0>(state), 1.0 / days));
      return State(log_return, std::get<1>(state) + exp(log_return), std::get<2>(state) + log_return);
    });
    const double n = days;
    const mg::Real mean_of_log = log(spot) + (rate - square(vol) / 2) * ((n + 1) / (2 * n));
    mg::add_control(call_on(spot * exp(total_of_logs / n)),
                    log_normal_call(mean_of_log, vol * std::sqrt((n + 1) * (2 * n + 1) / (6 * n * n))));
    return call_on(spot * total / n);
  }

  /// A call that dies if the price ever touches the barrier. Weighting each month by the chance that it did not is
  /// exact, and does not jump, so the draws stay pathwise.
  mg::Real down_and_out() const {
    constexpr int months = 12;
    using State = std::tuple<mg::Real, mg::Real>;
    const auto [height, survival] =
        mg::fold(months, State(log(spot / barrier), 1), [&](mg::Int /*month*/, const State& state) {
          const auto [before, alive] = state;
          const mg::Real after = mg::sample(log_price(before, 1.0 / months));
          return State(after, alive * -expm1(-2 * months * max(before, 0) * max(after, 0) / square(vol)));
        });
    return survival * call_on(barrier * exp(height));
  }

  // The formulas are traced too, which gives their exact derivatives.
  static mg::Real normal_cdf(mg::Real x) { return erfc(-x / std::numbers::sqrt2) / 2; }
  mg::Real log_normal_call(mg::Real mean, mg::Real deviation) const {
    const mg::Real d = (mean - std::log(strike)) / deviation;
    return exp(-rate) * (exp(mean + square(deviation) / 2) * normal_cdf(d + deviation) - strike * normal_cdf(d));
  }
  mg::Real european_formula(mg::Real from) const { return log_normal_call(log(from) + rate - square(vol) / 2, vol); }
  mg::Real digital_formula() const { return exp(-rate) * normal_cdf((log(spot / strike) + rate) / vol - vol / 2); }
  mg::Real down_and_out_formula() const {
    return european_formula(spot) -
           pow(barrier / spot, 2 * rate / square(vol) - 1) * european_formula(barrier * barrier / spot);
  }

  mg::Param<mg::Real> spot{"spot", 100.0}, vol{"vol", 0.2}, rate{"rate", 0.05};
};

}  // namespace examples
