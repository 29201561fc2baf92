// Sums whose accuracy does not depend on their length.
//
// Adding n terms to one number loses up to n roundings of the total. So a long sum is kept as two numbers, high + low.
// Terms go to `low`, and every so often `settle` moves into `high` all of it that fits. That step is exact, so the
// error is that of a sum of `settle_period` terms.
#pragma once

#include "kernels/portable.hpp"

namespace montegrad::kernels {

/// A sum of more terms than this is long.
constexpr int max_short_sum = 1024;
constexpr int settle_period = 256;

/// Knuth's two-sum. Past an infinity or a NaN there is nothing left to be exact about.
template <class R>
MONTEGRAD_INLINE void settle(R& high, R& low) {
  const R sum = high + low;
  const R taken = sum - high;
  const R rest = (high - (sum - taken)) + (low - taken);
  high = sum;
  low = rest == rest ? rest : R(0);  // NOLINT(misc-redundant-expression)
}

}  // namespace montegrad::kernels
