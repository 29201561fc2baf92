// Routines that add a tile to the totals. A lane adds at most `max_chain` terms in the precision of the program
// before the sum moves to double, which bounds the rounding. The order depends only on the sample indices.
#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/accumulate.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

constexpr Size max_chain = 16;

/// Calls `add(row, begin, end)` for the counted lanes of each segment in the tile.
template <class Add>
HWY_INLINE void for_each_segment(const Tile& tile, Size column, Add add) {
  const Size length = static_cast<Size>(std::min<u64>(tile.slice->segment, tile.lanes));
  double* row = tile.totals + column;
  for (Size begin = tile.begin; begin < tile.end; row += tile.row_width) {
    const Size end = std::min<Size>((begin | (length - 1)) + 1, tile.end);
    add(row, begin, end);
    begin = end;
  }
}

#if MONTEGRAD_VECTOR_FMA
/// The sum of a vector's 16-byte blocks.
template <class D>
HWY_INLINE auto fold_blocks(D d, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(d) * sizeof(hn::TFromD<D>) == 16) {
    return v;
  } else {
    const hn::Half<D> half;
    return fold_blocks(half, hn::LowerHalf(half, v) + hn::UpperHalf(half, v));
  }
}
#endif

/// Adds the sum of the lanes of vector k to totals[k].
template <class D>
HWY_INLINE void add_four_sums(D d, hn::Vec<D> v0, hn::Vec<D> v1, hn::Vec<D> v2, hn::Vec<D> v3, double* totals) {
#if MONTEGRAD_VECTOR_FMA
  using T = hn::TFromD<D>;
  if constexpr (hn::MaxLanes(d) * sizeof(T) >= 16) {
    // Transposing while adding leaves a partial sum of every vector in each 16 bytes.
    const hn::Repartition<double, D> pairs;
    auto low = hn::InterleaveLower(d, v0, v1) + hn::InterleaveUpper(d, v0, v1);
    auto high = hn::InterleaveLower(d, v2, v3) + hn::InterleaveUpper(d, v2, v3);
    if constexpr (sizeof(T) == 4) {
      const auto a = hn::BitCast(pairs, low);
      const auto b = hn::BitCast(pairs, high);
      const auto sums = fold_blocks(
          d, hn::BitCast(d, hn::InterleaveLower(pairs, a, b)) + hn::BitCast(d, hn::InterleaveUpper(pairs, a, b)));
      float parts[4];
      hn::StoreU(sums, hn::Full128<float>(), parts);
#pragma omp simd
      for (int k = 0; k < 4; ++k) totals[k] += parts[k];
    } else {
      const hn::Full128<double> two;
      hn::StoreU(hn::LoadU(two, totals) + fold_blocks(d, low), two, totals);
      hn::StoreU(hn::LoadU(two, totals + 2) + fold_blocks(d, high), two, totals + 2);
    }
    return;
  }
#endif
  const hn::Vec<D> all[] = {v0, v1, v2, v3};
  for (int k = 0; k < 4; ++k) totals[k] += hn::GetLane(hn::SumOfLanes(d, all[k]));
}

/// The terms a[r][lane], times b[r][lane] if `product`.
template <class T, bool product>
struct Terms {
  const T* a;
  Size a_step;
  const T* b = nullptr;
  Size b_step = 0;

  template <class D>
  HWY_INLINE hn::Vec<D> first(D d, Size r, Size lane) const {
    const auto x = hn::Load(d, a + r * a_step + lane);
    return product ? x * hn::Load(d, b + r * b_step + lane) : x;
  }
  template <class D>
  HWY_INLINE hn::Vec<D> plus(D d, Size r, Size lane, hn::Vec<D> sum) const {
    const auto x = hn::Load(d, a + r * a_step + lane);
    return product ? hn::MulAdd(x, hn::Load(d, b + r * b_step + lane), sum) : x + sum;
  }
};

template <class D, class Source>
HWY_INLINE void add_vectors(D d, const Source terms, Size rows, Size begin, Size end, double* totals) {
  constexpr Size n = hn::MaxLanes(d);
  Size r = 0;
  for (; r + 4 <= rows; r += 4) {
    for (Size from = begin; from < end; from += max_chain * n) {
      hn::Vec<D> s[] = {terms.first(d, r, from), terms.first(d, r + 1, from), terms.first(d, r + 2, from),
                        terms.first(d, r + 3, from)};
      for (Size i = from + n, to = std::min(end, from + max_chain * n); i < to; i += n) {
        MONTEGRAD_UNROLL
        for (Size k = 0; k < 4; ++k) s[k] = terms.plus(d, r + k, i, s[k]);
      }
      add_four_sums(d, s[0], s[1], s[2], s[3], totals + r);
    }
  }
  for (; r < rows; ++r) {
    for (Size from = begin; from < end; from += 4 * max_chain * n) {
      const Size to = std::min(end, from + 4 * max_chain * n);
      hn::Vec<D> s[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      Size i = from;
      for (; i + 4 * n <= to; i += 4 * n) {
        MONTEGRAD_UNROLL
        for (Size k = 0; k < 4; ++k) s[k] = terms.plus(d, r, i + k * n, s[k]);
      }
      for (; i < to; i += n) s[0] = terms.plus(d, r, i, s[0]);
      totals[r] += hn::GetLane(hn::SumOfLanes(d, (s[0] + s[1]) + (s[2] + s[3])));
    }
  }
}

template <class T, bool product>
HWY_INLINE void add_terms(const Terms<T, product>& terms, Size rows, Size begin, Size end, double* totals) {
  if ((begin | end) % lanes_of<T> == 0) return add_vectors(Tag<T>(), terms, rows, begin, end, totals);
  if (lanes_of<T> > 8 && (begin | end) % 8 == 0)
    return add_vectors(hn::CappedTag<T, 8>(), terms, rows, begin, end, totals);
  for (Size r = 0; r < rows; ++r) {
    for (Size i = begin; i < end; ++i) totals[r] += hn::GetLane(terms.first(hn::CappedTag<T, 1>(), r, i));
  }
}

template <class T>
void scatter(const Instruction& ins, Tile& tile) {
  const auto* offsets = at<Integer<T>>(tile, ins.in[0]);
  for (Size r = 0; r < ins.in[1].length; ++r) {
    const T* values = at<T>(tile, ins.in[1]) + r * tile.lanes;
    for_each_segment(tile, ins.setting + r, [&](double* row, Size begin, Size end) HWY_ATTR {
#pragma GCC unroll 4
      for (Size i = begin; i < end; ++i) row[offsets[i]] += values[i];
    });
  }
}

template <class T, Accumulate form>
void accumulate(const Instruction& ins, Tile& tile) {
  if (!ins.in[0].shared) return scatter<T>(ins, tile);
  const Operand& a = ins.in[1];
  const Operand& b = ins.in[2];
  for_each_segment(tile, ins.setting + shared_int<T>(tile, ins.in[0]), [&](double* row, Size begin, Size end) HWY_ATTR {
    if constexpr (form == Accumulate::values) {
      add_terms(Terms<T, false>{at<T>(tile, a), tile.lanes}, a.length, begin, end, row);
    } else if constexpr (form == Accumulate::product) {
      const Terms<T, true> terms{at<T>(tile, a), row_step(tile, a), at<T>(tile, b), row_step(tile, b)};
      add_terms(terms, std::max(a.length, b.length), begin, end, row);
    } else {
      for (Size r = 0; r < a.length; ++r) {
        add_terms(Terms<T, true>{at<T>(tile, a) + r * tile.lanes, 0, at<T>(tile, b), tile.lanes}, b.length, begin, end,
                  row + r * b.length);
      }
    }
  });
}

template <class T>
Routine choose(Accumulate form) {
  return form == Accumulate::values    ? accumulate<T, Accumulate::values>
         : form == Accumulate::product ? accumulate<T, Accumulate::product>
                                       : accumulate<T, Accumulate::outer>;
}

Routine find_routine(bool wide, Accumulate form) { return wide ? choose<double>(form) : choose<float>(form); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_routine);
Routine accumulate_routine(bool wide, Accumulate form) { return HWY_DYNAMIC_DISPATCH(find_routine)(wide, form); }

}  // namespace montegrad::kernels::simd
#endif
