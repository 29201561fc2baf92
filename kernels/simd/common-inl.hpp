// Helpers for the files that Highway compiles once for each instruction set.
#if defined(MONTEGRAD_SIMD_COMMON_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MONTEGRAD_SIMD_COMMON_INL
#undef MONTEGRAD_SIMD_COMMON_INL
#else
#define MONTEGRAD_SIMD_COMMON_INL
#endif

#include <hwy/highway.h>

#include <cstddef>

#include "kernels/long_sum.hpp"
#include "kernels/simd/routines.hpp"

// Without a fused multiply-add the vector forms of noise and of the math functions would lose bits.
#undef MONTEGRAD_VECTOR_FMA
#if HWY_NATIVE_FMA && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define MONTEGRAD_VECTOR_FMA 1
#else
#define MONTEGRAD_VECTOR_FMA 0
#endif

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Size = std::ptrdiff_t;

/// At most half of `lane_multiple`, so that loops can take two vectors at a time.
template <class T>
using Tag = hn::CappedTag<T, lane_multiple / 2>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Integer = hwy::MakeSigned<T>;
template <class T>
constexpr Size lanes_of = hn::MaxLanes(Tag<T>());

template <class T>
HWY_INLINE Size shared_int(const Tile& tile, const Operand& operand) {
  return *at<Integer<T>>(tile, operand);
}

template <class T>
HWY_INLINE Size lane_int(const Tile& tile, const Operand& operand, Size lane) {
  return at<Integer<T>>(tile, operand)[operand.shared ? 0 : lane];
}

/// The distance between an operand's rows; 0 for a scalar, which stands for every row.
HWY_INLINE Size row_step(const Tile& tile, const Operand& operand) {
  return operand.length == 1 ? 0 : operand.shared ? 1 : tile.lanes;
}

/// Widens them, if need be.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_as(D d, const T* from) {
  if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

template <class D, class T, int N>
HWY_INLINE hn::Vec<D> horner(D d, const Polynomial<T, N>& p, hn::Vec<D> x) {
  auto sum = hn::Set(d, p.coefficient[0]);
  MONTEGRAD_UNROLL
  for (int i = 1; i < N; ++i) sum = hn::MulAdd(sum, x, hn::Set(d, p.coefficient[i]));
  return sum;
}

/// A table that fits in two vectors, where a look-up is a few permutes and costs a third of a gather.
template <class T>
class SmallTable {
 public:
  static constexpr Size capacity = lanes_of<T> == 1 ? 0 : 2 * lanes_of<T>;

  /// It reads `capacity` entries.
  HWY_INLINE explicit SmallTable(const T* entries)
      : low_(hn::LoadU(Tag<T>(), entries)), high_(hn::LoadU(Tag<T>(), entries + lanes_of<T>)) {}

  HWY_INLINE Vec<T> operator[](Vec<Integer<T>> index) const {
    const Tag<Integer<T>> di;
    const auto last = hn::Set(di, lanes_of<T> - 1);
    const auto lane = hn::IndicesFromVec(Tag<T>(), hn::And(index, last));
    return hn::IfThenElse(hn::RebindMask(Tag<T>(), index > last), hn::TableLookupLanes(high_, lane),
                          hn::TableLookupLanes(low_, lane));
  }

 private:
  Vec<T> low_, high_;
};

/// kernels::settle
template <class V>
HWY_INLINE void settle_lanes(V& high, V& low) {
  const V sum = high + low;
  const V taken = sum - high;
  const V rest = (high - (sum - taken)) + (low - taken);
  high = sum;
  low = hn::IfThenZeroElse(hn::IsNaN(rest), rest);
}

/// Keeps a NaN from either side, as ops::max does.
template <class V>
HWY_INLINE V max_or_nan(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
