#include "montegrad/distributions/truncated_normal.hpp"

#include <array>
#include <cmath>
#include <tuple>

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

namespace {

/// A bound this many deviations out on the far side of the mode may as well be infinite.
constexpr double far_out = 50;

/// The upper tail over the density, by a continued fraction that is exact to rounding from `far_tail()` on.
Real far_mills_ratio(Real x) {
  Real fraction = x;
  for (int k = 9; k > 0; --k) fraction = x + k / fraction;
  return 1 / fraction;
}
double far_tail() { return is_single() ? 5 : 20; }

/// The same at any x >= 0.
Real mills_ratio(Real x) {
  return select_smooth(x < far_tail(), erfc(x / std::numbers::sqrt2) * exp(x * x / 2 + half_log_two_pi) / 2,
                       far_mills_ratio(x));
}

/// Places in (0, 1) and their weights.
constexpr std::array<std::array<double, 2>, 5> gauss_points{{{0.046910077030668004, 0.11846344252809454},
                                                             {0.23076534494715845, 0.23931433524968324},
                                                             {0.5, 0.28444444444444444},
                                                             {0.7692346550528415, 0.23931433524968324},
                                                             {0.953089922969332, 0.11846344252809454}}};

/// A window of the standard normal. Densities in it are measured against the one at its mode, so none underflows.
struct Window {
  Window(Real from, Real size) : start(select_smooth(2 * from + size < 0, -(from + size), from)), width(size) {}

  /// How far the log density has fallen from the mode at `start + s`.
  Real drop(Real s) const { return select_smooth(start > 0, s * (start + s / 2), square(start + s) / 2); }
  /// Then a difference of CDFs would cancel, and five Gauss-Legendre points are exact to rounding.
  Bool is_narrow() const { return width * (1 + abs(start)) < 0.3; }

  /// The integral of the density, times its drop if `weighted`.
  Real quadrature(bool weighted) const {
    Real total = 0;
    for (const auto& [at, weight] : gauss_points)
      total += weight * exp(-drop(at * width)) * (weighted ? drop(at * width) : 1);
    return width * total;
  }

  Real mass() const {
    const Real end = start + width;
    const Real in_tail = mills_ratio(start) - exp(-drop(width)) * mills_ratio(end);
    const Real across_mode =
        std::exp(half_log_two_pi) / 2 * (erf(end / std::numbers::sqrt2) - erf(start / std::numbers::sqrt2));
    return select_smooth(is_narrow(), quadrature(false), select_smooth(start > 0, in_tail, across_mode));
  }

  Real mean_drop() const {
    const Real edges = start * exp(-drop(0)) - (start + width) * exp(-drop(width));
    return select_smooth(is_narrow(), quadrature(true) / mass(), (1 - square(max(start, 0)) + edges / mass()) / 2);
  }

  Real start, width;
};

/// The mass of the window from z up, which may be infinitely wide.
Real mass_beside(Real z, Real width) {
  const Real most = far_out + select_smooth(z < 0, -z, 0);
  return Window(z, select_smooth(width < most, width, most)).mass();
}

/// The mass of a window that is narrow or far out in the tail, over the density at its start.
Real mass_from_start(Real start, Real width) {
  const auto density = [&](Real s) { return exp(max(-s * (start + s / 2), -60)); };
  Real mean = 0;
  for (const auto& [at, weight] : gauss_points) mean += weight * density(at * width);
  const Real in_tail = far_mills_ratio(start) - density(width) * far_mills_ratio(start + width);
  return select(start < far_tail() || Window(start, width).is_narrow(), width * mean, in_tail);
}

/// In such a window a difference of CDFs has no digits left. This finds the distance from the start that leaves the
/// share `above` beyond it, by Newton's method on the log of that mass, which is concave. The loop takes no step unless
/// it `is_needed`, and carries its inputs so that none of its work is done before it.
Real distance_by_newton(Real start, Real width, Real above, Bool is_needed) {
  using State = std::tuple<Real, Real, Real, Real, Bool>;
  const auto improve = [](Int step, const State& state) {
    const auto& [before, from, size, share, done] = state;
    const Real rate = max(from + min(size / 2, 1 / abs(from)), 1e-10);
    const Real as_if_exponential = -log(stop_gradient(share + (1 - share) * exp(max(-rate * size, -60)))) / rate;
    const Real guess = select(step > 0, before, select(rate * size < 0.01, size * (1 - share), as_if_exponential));
    const Real s = min(max(guess, 0), size * (1 - (is_single() ? 0x1p-23 : 0x1p-52)));
    const Real rest = mass_from_start(from + s, size - s);
    const Real miss = log(stop_gradient(rest / (mass_from_start(from, size) * share))) - s * (from + s / 2);
    return State(min(max(s + miss * rest, 0), size), from, size, share, done);
  };
  const auto is_done = [](const State& state) { return std::get<4>(state); };
  return std::get<0>(fold_until(4, State(0, start, width, above, !is_needed), is_done, improve));
}

/// exp(x), or 0 where that is negligible: subnormal numbers are slow.
Real exp_or_zero(Real x) { return select(x > -60, exp(max(x, -60)), 0); }

}  // namespace

TruncatedNormal::TruncatedNormal(Real loc, Real scale, Real low, Real high, Place place)
    : loc_(loc), scale_(Arguments{name, place}.positive(scale, "scale")), low_(low), high_(high), place_(place) {
  const Real size =
      require(high - low, high > low, high - low,
              Arguments{name, place}.rule("high - low", "positive", "Pass the lower bound first."), place);
  const Bool mirrored = high - loc < loc - low;
  direction_ = select_smooth(mirrored, -1, 1);
  near_bound_ = select_smooth(mirrored, high, low);
  start_ = max(direction_ * (near_bound_ - loc) / scale_, -far_out);
  width_ = min(size / scale_, 2 * far_out);
}

Real TruncatedNormal::drop(Real x) const {
  const Real s = direction_ * (x - near_bound_) / scale_;
  return select_smooth(start_ > 0, s * (start_ + s / 2), square((x - loc_) / scale_) / 2);
}

Real TruncatedNormal::log_prob(Real x) const {
  return restrict_to_support(x >= low_ && x <= high_, -drop(x) - log(Window(start_, width_).mass() * scale_), place_);
}

Real TruncatedNormal::entropy() const {
  const Window window(start_, width_);
  return log(window.mass() * scale_) + window.mean_drop();
}

Real TruncatedNormal::draw() const {
  const Real above = standard_uniform(), end = start_ + width_;
  const auto tail = [](Real z) { return 0.5 * erfc(z * (1 / std::numbers::sqrt2)); };
  const Real beyond = tail(end);
  const Real by_inverse =
      -normal_quantile(min(beyond + above * (tail(start_) - beyond), is_single() ? 1 - 0x1p-24 : 1 - 0x1p-53));
  const Bool is_hard = start_ >= far_tail() || Window(start_, width_).is_narrow();
  const Real by_newton = distance_by_newton(start_, width_, above, is_hard);
  // Either the draw or its distance from the start may be the one that keeps its digits.
  const Real x = select(is_hard, start_ + by_newton, by_inverse), s = select(is_hard, by_newton, by_inverse - start_);
  const Real value = select(start_ > -1, near_bound_ + direction_ * scale_ * s, loc_ + direction_ * scale_ * x);

  // At a fixed quantile, x moves with each bound by that bound's density over its own, times the share on its other
  // side.
  const auto partials_at = [&](Real drawn) {
    // They keep their own digits, and move as the draw does.
    const Real moved = direction_ * (drawn - loc_) / scale_;
    const Real own_x = custom_derivative(x, {{moved, 1}}), own_s = custom_derivative(s, {{moved - start_, 1}});
    const Real with_start = above * exp_or_zero(0.5 * own_s * (start_ + own_x));
    const Real with_end = (1 - above) * exp_or_zero(0.5 * (own_s - width_) * (end + own_x));
    const Real with_loc = 1 - with_start - with_end;
    const Real with_scale = select(start_ > -1, start_ * with_loc + own_s - with_end * width_,
                                   own_x - with_start * start_ - with_end * end);
    const Bool mirrored = direction_ < 0;
    return std::vector<Partial>{{loc_, with_loc},
                                {scale_, direction_ * with_scale},
                                {low_, select(mirrored, with_end, with_start)},
                                {high_, select(mirrored, with_start, with_end)}};
  };
  const Arguments arguments{name, place_};
  arguments.warn_if_unresolved(scale_ * min(width_, 1 / max(start_, 1)) / abs(min(max(loc_, low_), high_)));
  return arguments.finite(implicit::value(min(max(value, low_), high_), partials_at), loc_, "loc");
}

MONTEGRAD_TAILS(TruncatedNormal,
                [&] {
                  // Each part is measured against the density at its own mode, which is at x for the part away from
                  // loc.
                  const Real whole = log(Window(start_, width_).mass());
                  const Real z = (x - loc_) / scale_;
                  const Real below =
                      log(mass_beside(-z, standardised(-low_, -x, scale_))) - select_smooth(z < 0, drop(x), 0) - whole;
                  const Real above =
                      log(mass_beside(z, standardised(high_, x, scale_))) - select_smooth(z > 0, drop(x), 0) - whole;
                  return Tails::from_both(below, above);
                }()
                    .cut_off(x <= low_, x >= high_))

Real TruncatedNormal::quantile(Real p) const {
  const auto at = [&](Real x) { return TailsAndDensity{{log_cdf(x), log_survival(x)}, log_prob(x)}; };
  const Real mode = min(max(loc_, low_), high_);
  const Real spread = scale_ / max(start_, 1);
  const Real start = 0.5 * (max(low_, mode - spread) + min(high_, mode + spread));
  const Real reach = far_out * scale_;
  const Real x = solve_quantile(p, at, start, max(low_, mode - reach), min(high_, mode + reach), place_);
  return with_ends({name, place_}, p, x, support());
}

}  // namespace montegrad
