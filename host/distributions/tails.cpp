#include "host/distributions/tails.hpp"

#include <tuple>

namespace montegrad::distributions {
namespace {

Real checked_probability(const Arguments& arguments, Real value, Real p) {
  return require(value, p >= 0 && p <= 1, p,
                 arguments.rule("the argument of quantile", "from 0 to 1", "Pass a probability."), arguments.place);
}

}  // namespace

Tails Tails::from_smaller(Bool below_is_smaller, Real log_smaller) {
  const Real log_larger = log1p(-exp(log_smaller));
  return {select_smooth(below_is_smaller, log_smaller, log_larger),
          select_smooth(below_is_smaller, log_larger, log_smaller)};
}

Tails Tails::from_both(Real log_below, Real log_above) {
  return from_smaller(log_below < log_above, select_smooth(log_below < log_above, log_below, log_above));
}

Tails Tails::from_above(Real log_above) { return {log1p(-exp(log_above)), log_above}; }

Tails Tails::of_normal(Real z) {
  return from_smaller(z < 0, log(0.5 * erfc(select_smooth(z < 0, -z, z) / std::numbers::sqrt2)));
}

Tails Tails::unless(Bool is_before, Bool is_past) const {
  return {select_smooth(is_before, -infinity, select_smooth(is_past, 0, below)),
          select_smooth(is_before, 0, select_smooth(is_past, -infinity, above))};
}

Tails Tails::cut_off(Bool is_before, Bool is_past) const {
  using detail::select_at_edge;
  return {select_at_edge(is_before, -infinity, select_at_edge(is_past, 0, below)),
          select_at_edge(is_before, 0, select_at_edge(is_past, -infinity, above))};
}

Real standardised(Real x, Real loc, Real scale) {
  return detail::select_at_limit(abs(x) == infinity, stop_gradient(x), (x - loc) / scale);
}

Real with_ends(const Arguments& arguments, Real p, Real inside, const Support& support) {
  return checked_probability(
      arguments,
      select_smooth(log(p) == -infinity, support.low, select_smooth(log1p(-p) == -infinity, support.high, inside)), p);
}

/// Newton's method on the log odds, which bisects once it has a bracket and its steps leave that or stop shrinking.
Real solve_quantile(Real p, const std::function<TailsAndDensity(Real)>& at, Real start, Real low, Real high,
                    Place place) {
  constexpr int max_steps = 128;
  const Real target = logit(p);
  const auto miss_and_slope = [&](Real t) {
    const auto [tails, log_density] = at(t);
    return std::pair(tails.below - tails.above - target, exp(log_density - tails.below - tails.above));
  };
  using State = std::tuple<Real, Real, Real, Real, Bool>;  // t, the bracket, the last step, and whether it is done
  const auto improve = [&](Int /*attempt*/, const State& state) {
    const auto& [t, from, to, last_step, done] = state;
    const auto [miss, slope] = miss_and_slope(t);
    const Real left = select_smooth(miss < 0, t, from);
    const Real right = select_smooth(miss < 0, to, t);
    const Real newton = t - miss / slope;
    const Bool is_close = abs(miss) < (is_single() ? 1e-5 : 1e-12);
    const Bool is_quick = is_close || 2 * abs(newton - t) < last_step || right - left == infinity;
    const Real next = select_smooth(newton >= left && newton <= right && is_quick, newton, 0.5 * (left + right));
    const Real step = abs(next - t);
    return State(next, left, right, step, is_close || !(step > (is_single() ? 1e-7 : 2e-16) * abs(t)));
  };
  const State first(start, low, high, infinity, !(abs(target) < infinity));
  const auto is_done = [](const State& state) { return std::get<4>(state); };
  const Real t = stop_gradient(std::get<0>(fold_until(max_steps, first, is_done, improve, place)));
  const auto [miss, slope] = miss_and_slope(t);
  return custom_derivative(t, {{miss, -1 / slope}});
}

Tails tails_of_count(Real k, Real highest, const std::function<Tails(Real)>& at) {
  return at(select_smooth(k < 0 || k >= highest, 0, k)).unless(k < 0, k >= highest);
}

/// It doubles until it has passed the answer, and then bisects.
Real search_quantile(const Arguments& arguments, Real p, const std::function<Tails(Real)>& at, Real highest) {
  constexpr int max_steps = 256;
  const Place place = arguments.place;
  const double slack = is_single() ? 1e-6 : 1e-13;  // so that rounding does not decide where p is exactly a CDF
  using State = std::tuple<Real, Real>;             // a count that is too small, and one that is not
  const auto middle = [&](const State& s) {
    const auto& [low, high] = s;
    return min(2 * low + 2, floor(0.5 * (low + high), place));
  };
  const auto is_done = [&](const State& s) { return !(middle(s) > std::get<0>(s) && middle(s) < std::get<1>(s)); };
  const auto narrow = [&](Int /*attempt*/, const State& s) {
    const Real k = middle(s);
    const Tails tails = at(k);
    const Bool is_enough = tails.below - tails.above + slack >= logit(p);
    return State(select(is_enough, std::get<0>(s), k, place), select(is_enough, k, std::get<1>(s), place));
  };
  const State first(select(p < 1, -1, highest, place), highest);
  return checked_probability(arguments, std::get<1>(fold_until(max_steps, first, is_done, narrow, place)), p);
}

}  // namespace montegrad::distributions
