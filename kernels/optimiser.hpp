// One element's share of an optimiser's step. Only correctly rounded operations appear, so that the host and a GPU take
// the very same steps.
#pragma once

#include "kernels/portable.hpp"

namespace montegrad::kernels {

struct StepRule {
  bool is_adam = false;
  double beta1 = 0;  // or the momentum
  double beta2 = 0, epsilon = 0;
  double first_scale = 1, second_scale = 1;  // Adam's corrections for its start from zero
  double rate = 0;                           // negative to descend
};

/// A value's bounds, which may be infinite. A bounded value moves in its log, or its logit.
struct Coordinate {
  double low, high;
  double least, most;  // the nearest numbers inside them
};

MONTEGRAD_INLINE bool is_finite(double x) { return ::fabs(x) <= 0x1.fffffffffffffp1023; }

/// Within an ulp or two of exp.
MONTEGRAD_INLINE double portable_exp(double x) {
  x = x < -1400 ? -1400 : x > 1400 ? 1400 : x;
  const double k = ::floor(x * 0x1.71547652b82fep0 + 0.5);
  const double r = (x - k * 0x1.62e42fee00000p-1) - k * 0x1.a39ef35793c76p-33;
  double series = 1;
  MONTEGRAD_UNROLL
  for (int n = 14; n > 0; --n) series = 1 + series * (r * (1.0 / n));
  const int power = k == k ? static_cast<int>(k) : 0;  // NOLINT(misc-redundant-expression)
  const int half = power / 2;
  return series * bit_cast<double>(static_cast<u64>(1023 + half) << 52) *
         bit_cast<double>(static_cast<u64>(1023 + power - half) << 52);
}

/// The change in the coordinate. It updates the two moments.
template <bool IsAdam>
MONTEGRAD_INLINE double change_of(const StepRule& rule, double gradient, double& first, double& second) {
  if constexpr (IsAdam) {
    first = rule.beta1 * first + (1 - rule.beta1) * gradient;
    second = rule.beta2 * second + (1 - rule.beta2) * gradient * gradient;
    return rule.rate * (first * rule.first_scale / (::sqrt(second * rule.second_scale) + rule.epsilon));
  } else {
    return rule.rate * (first = rule.beta1 * first + gradient);
  }
}

/// The next value.
MONTEGRAD_INLINE double stepped(const StepRule& rule, const Coordinate& c, double value, double gradient, double& first,
                                double& second) {
  const bool has_low = is_finite(c.low), has_high = is_finite(c.high);
  const double above = value - c.low, below = c.high - value;
  gradient *= has_low && has_high ? above * below / (c.high - c.low) : has_low ? above : has_high ? below : 1;
  const double change =
      rule.is_adam ? change_of<true>(rule, gradient, first, second) : change_of<false>(rule, gradient, first, second);
  if (!has_low && !has_high) return value + change;
  const double factor = portable_exp(has_low ? change : -change);
  const double next = !has_high  ? c.low + above * factor
                      : !has_low ? c.high - below * factor
                                 : c.low + (c.high - c.low) / (1 + below / (above * factor));
  return !is_finite(next) ? next : next < c.least ? c.least : next > c.most ? c.most : next;
}

/// A parameter may be infinite, as long as it stays so.
MONTEGRAD_INLINE bool is_good_step(double value, double next) { return is_finite(next) || next == value; }

}  // namespace montegrad::kernels
