#include "kernels/simd/triangular.hpp"

#include "host/backends/cpu/arrays/steps.hpp"

namespace montegrad::cpu {

static_assert(arrays::substituted_multiple % kernels::simd::Substitution::row_multiple == 0);

Step plan_substitution(const Resolved& r) {
  namespace dim = arrays::dim;
  return [at = r.addresses, views = r.views, extent = r.instruction.extent](const Frame& frame) {
    const auto cycles = static_cast<double>(arrays::count_of(extent) * extent[dim::element]) / 16;
    share_out(frame, extent[dim::sample] * extent[dim::step], cycles,
              [&](Size first, Size last, const Workspace& /*own*/) {
                for (; first < last; ++first) {
                  const auto start = [&](std::size_t k) {
                    const arrays::Shape& strides = views[k].strides;
                    return at[k](frame) + (first / extent[dim::step] * strides[dim::sample] +
                                           first % extent[dim::step] * strides[dim::step]) *
                                              at[k].bytes();
                  };
                  const arrays::Shape& of_factors = views.back().strides;
                  kernels::simd::substitute({start(0), extent[dim::element], extent[dim::inner],
                                             views[0].strides[dim::element], views.size() > 1 ? start(1) : nullptr,
                                             of_factors[dim::element], of_factors[dim::inner], at[0].is_wide()});
                }
              });
  };
}

}  // namespace montegrad::cpu
