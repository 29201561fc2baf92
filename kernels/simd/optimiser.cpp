#include "kernels/simd/optimiser.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/optimiser.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

/// With no bounds. Says whether every result is finite.
template <bool IsAdam>
bool step_freely(const StepRule rule, const Stepping x, Size begin, Size end) {
  double zero = 0;
#pragma omp simd reduction(+ : zero)
  for (Size k = begin; k < end; ++k) {
    const double next = x.values[k] + change_of<IsAdam>(rule, x.gradient[k] * x.scale, x.first[k], x.second[k]);
    x.next[k] = next;
    zero += 0 * next;
  }
  return zero == 0;
}

bool step_all(const StepRule& rule, const Coordinate& coordinate, const Stepping& x, Size begin, Size end) {
  if (is_finite(coordinate.low) || is_finite(coordinate.high)) {
    for (Size k = begin; k < end; ++k)
      x.next[k] = stepped(rule, coordinate, x.values[k], x.gradient[k] * x.scale, x.first[k], x.second[k]);
  } else if (rule.is_adam ? step_freely<true>(rule, x, begin, end) : step_freely<false>(rule, x, begin, end)) {
    return true;
  }
  while (begin < end && is_good_step(x.values[begin], x.next[begin])) ++begin;
  return begin == end;
}

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(step_all);
bool take_steps(const StepRule& rule, const Coordinate& coordinate, const Stepping& arrays, std::ptrdiff_t begin,
                std::ptrdiff_t end) {
  return HWY_DYNAMIC_DISPATCH(step_all)(rule, coordinate, arrays, begin, end);
}

}  // namespace montegrad::kernels::simd
#endif
