// The optimiser's step. See StepLaunch.
#pragma once

#include "kernels/cuda/array_launch.hpp"

namespace montegrad::kernels::cuda {

/// Says whether the step of element `k` is good.
template <bool Takes>
MONTEGRAD_INLINE bool step_element(const StepLaunch& s, int k) {
  int owner = 0;
  for (int left = s.parameters; left > 1; left -= left / 2)
    owner += s.moving[owner + left / 2].first <= k ? left / 2 : 0;
  const Moving& m = s.moving[owner];
  StepRule rule = s.rule;
  rule.rate *= m.direction;
  double first = s.moments[k], second = s.moments[s.elements + k];
  const double value = m.values[k - m.first];
  const double next =
      stepped(rule, m.coordinate, value, m.gradient == nullptr ? 0 : m.gradient[k - m.first] * m.scale, first, second);
  if constexpr (Takes) {
    m.values[k - m.first] = next;
    s.moments[k] = first;
    s.moments[s.elements + k] = second;
  }
  return is_good_step(value, next);
}

extern "C" __global__ void __launch_bounds__(array_block) montegrad_check_step(const __grid_constant__ StepLaunch s) {
  const auto k = static_cast<int>(blockIdx.x * array_block + threadIdx.x);
  const bool is_good = (k >= s.total_count || is_finite(s.totals[k])) &&
                       (k >= s.result_count || is_finite(s.results[k])) &&
                       (k >= s.elements || step_element<false>(s, k));
  if (!is_good) atomicMax(s.fault, u64{1});
}

extern "C" __global__ void __launch_bounds__(array_block) montegrad_take_step(const __grid_constant__ StepLaunch s) {
  const auto k = static_cast<int>(blockIdx.x * array_block + threadIdx.x);
  if (*s.fault != 0) return;
  if (k < s.elements) step_element<true>(s, k);
  if (k > 0) return;
  *s.logged_value = s.value == nullptr ? 0 : *s.value * s.value_scale;
  *s.steps_taken += 1;
}

}  // namespace montegrad::kernels::cuda
