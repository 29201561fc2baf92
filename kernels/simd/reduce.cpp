// Routines that combine the elements of a value, or the lanes of a group.
#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

/// Where each row's walk starts, and its step.
template <Reduce kind>
struct Walk {
  static constexpr bool backwards = kind == Reduce::row_tail_sum;
  static constexpr bool keeps_each = backwards || kind == Reduce::row_cumsum;
  static Size first(Size row, Size width, Size lanes) { return (row * width + (backwards ? width - 1 : 0)) * lanes; }
  static Size step(Size lanes) { return backwards ? -lanes : lanes; }
};

template <class T, Reduce kind>
void sum_long_rows(const Instruction& ins, Tile& tile) {
  using W = Walk<kind>;
  const Tag<T> d;
  const Size lanes = tile.lanes;
  const Size width = ins.setting;
  const T* in = at<T>(tile, ins.in[0]);
  T* out = at<T>(tile, ins.out);
  for (Size row = 0; row < ins.in[0].length / width; ++row) {
    for (Size i = 0; i < lanes; i += lanes_of<T>) {
      Vec<T> high = hn::Zero(d), low = hn::Zero(d);
      for (Size j = 0, at = W::first(row, width, lanes) + i; j < width; settle_lanes(high, low)) {
        for (const Size end = std::min(j + settle_period, width); j < end; ++j, at += W::step(lanes)) {
          low = low + hn::Load(d, in + at);
          if (W::keeps_each) hn::Store(high + low, d, out + at);
        }
      }
      if (!W::keeps_each) hn::Store(high, d, out + row * lanes + i);
    }
  }
}

template <class T, Reduce kind>
void along_rows(const Instruction& ins, Tile& tile) {
  if (kind != Reduce::row_max && ins.setting > max_short_sum) return sum_long_rows<T, kind>(ins, tile);
  using W = Walk<kind>;
  const Tag<T> d;
  const Size lanes = tile.lanes;
  const Size width = ins.setting;
  const T* in = at<T>(tile, ins.in[0]);
  T* out = at<T>(tile, ins.out);
  for (Size row = 0; row < ins.in[0].length / width; ++row) {
    for (Size i = 0; i < lanes; i += lanes_of<T>) {
      Size at = W::first(row, width, lanes) + i;
      Vec<T> total = hn::Load(d, in + at);
      if (W::keeps_each) hn::Store(total, d, out + at);
      for (Size j = 1; j < width; ++j) {
        at += W::step(lanes);
        total = kind == Reduce::row_max ? max_or_nan(total, hn::Load(d, in + at)) : total + hn::Load(d, in + at);
        if (W::keeps_each) hn::Store(total, d, out + at);
      }
      if (!W::keeps_each) hn::Store(total, d, out + row * lanes + i);
    }
  }
}

template <class T, int group>
HWY_INLINE void sum_groups(const T* in, T* out, Size lanes) {
  const hn::CappedTag<T, group> d;
  constexpr Size step = hn::MaxLanes(d);
  for (Size first = 0; first < lanes; first += group) {
    auto sum = hn::Load(d, in + first);
    for (Size i = step; i < group; i += step) sum = sum + hn::Load(d, in + first + i);
    sum = hn::SumOfLanes(d, sum);
    for (Size i = 0; i < group; i += step) hn::Store(sum, d, out + first + i);
  }
}

template <class T>
void group_sum(const Instruction& ins, Tile& tile) {
  const T* in = at<T>(tile, ins.in[0]);
  T* out = at<T>(tile, ins.out);
  switch (tile.slice->group) {
    case 8: return sum_groups<T, 8>(in, out, tile.lanes);
    case 16: return sum_groups<T, 16>(in, out, tile.lanes);
    default: return sum_groups<T, max_group>(in, out, tile.lanes);
  }
}

template <class T>
struct Product {
  const T* matrix;
  Size row_stride, column_stride;
  const T* x;
  Size columns, lanes;
  T* out;
};

/// `rows` rows of the result for every lane, keeping rows x vectors sums in registers. Of a long sum those are the low
/// halves, and the result holds the high ones.
template <class T, bool shared, bool is_long, int rows>
HWY_INLINE void multiply_rows(const Product<T>& p, Size first_row) {
  constexpr int vectors = rows <= 2 && 4 * lanes_of<T> <= lane_multiple ? 4 : 2;
  const Tag<T> d;
  for (Size lane = 0; lane < p.lanes; lane += vectors * lanes_of<T>) {
    Vec<T> sum[rows][vectors];
    MONTEGRAD_UNROLL
    for (int k = 0; k < rows * vectors; ++k) sum[k / vectors][k % vectors] = hn::Zero(d);
    const T* column = p.matrix + first_row * p.row_stride + (shared ? 0 : lane);
    const T* x = p.x + lane;
    Size j = 0;
    do {
      const Size end = is_long ? std::min(j + settle_period, p.columns) : p.columns;
      for (; j < end; ++j, column += p.column_stride, x += p.lanes) {
        Vec<T> xs[vectors];
        MONTEGRAD_UNROLL
        for (int v = 0; v < vectors; ++v) xs[v] = hn::Load(d, x + v * lanes_of<T>);
        MONTEGRAD_UNROLL
        for (int k = 0; k < rows * vectors; ++k) {
          const T* entry = column + k / vectors * p.row_stride;
          const int v = k % vectors;
          sum[k / vectors][v] = hn::MulAdd(shared ? hn::Set(d, *entry) : hn::Load(d, entry + v * lanes_of<T>), xs[v],
                                           sum[k / vectors][v]);
        }
      }
      MONTEGRAD_UNROLL
      for (int k = 0; k < rows * vectors; ++k) {
        T* out = p.out + (first_row + k / vectors) * p.lanes + lane + k % vectors * lanes_of<T>;
        Vec<T> high = !is_long ? sum[k / vectors][k % vectors] : j <= settle_period ? hn::Zero(d) : hn::Load(d, out);
        if (is_long) settle_lanes(high, sum[k / vectors][k % vectors]);
        hn::Store(high, d, out);
      }
    } while (is_long && j < p.columns);
  }
}

template <class T, bool shared, bool is_long = false>
HWY_INLINE void multiply(const Product<T>& p, Size rows) {
  if constexpr (!is_long) {
    if (p.columns > max_short_sum) return multiply<T, shared, true>(p, rows);
  }
  Size row = 0;
  for (; rows - row >= 6; row += 6) multiply_rows<T, shared, is_long, 6>(p, row);
  for (; rows - row >= 2; row += 2) multiply_rows<T, shared, is_long, 2>(p, row);
  if (row < rows) multiply_rows<T, shared, is_long, 1>(p, row);
}

template <class T>
void matvec(const Instruction& ins, Tile& tile) {
  const Size rows = ins.out.length;
  const Size columns = ins.in[1].length;
  const Size step = ins.in[0].shared ? 1 : tile.lanes;
  const Product<T> p{at<T>(tile, ins.in[0]),
                     step * (ins.setting == 0 ? columns : 1),
                     step * (ins.setting == 0 ? 1 : rows),
                     at<T>(tile, ins.in[1]),
                     columns,
                     tile.lanes,
                     at<T>(tile, ins.out)};
  ins.in[0].shared ? multiply<T, true>(p, rows) : multiply<T, false>(p, rows);
}

template <class T>
void outer(const Instruction& ins, Tile& tile) {
  const Tag<T> d;
  const Size lanes = tile.lanes;
  T* out = at<T>(tile, ins.out);
  for (Size r = 0; r < ins.in[0].length; ++r) {
    const T* a = at<T>(tile, ins.in[0]) + r * lanes;
    for (Size c = 0; c < ins.in[1].length; ++c, out += lanes) {
      const T* b = at<T>(tile, ins.in[1]) + c * lanes;
      for (Size i = 0; i < lanes; i += lanes_of<T>) hn::Store(hn::Load(d, a + i) * hn::Load(d, b + i), d, out + i);
    }
  }
}

template <class T>
Routine choose(Reduce reduce) {
  switch (reduce) {
    case Reduce::row_sum: return along_rows<T, Reduce::row_sum>;
    case Reduce::row_max: return along_rows<T, Reduce::row_max>;
    case Reduce::row_cumsum: return along_rows<T, Reduce::row_cumsum>;
    case Reduce::row_tail_sum: return along_rows<T, Reduce::row_tail_sum>;
    case Reduce::group_sum: return group_sum<T>;
    case Reduce::matvec: return matvec<T>;
    case Reduce::outer: return outer<T>;
  }
  return nullptr;
}

Routine find_routine(bool wide, Reduce reduce) { return wide ? choose<double>(reduce) : choose<float>(reduce); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_routine);
Routine reduce_routine(bool wide, Reduce reduce) { return HWY_DYNAMIC_DISPATCH(find_routine)(wide, reduce); }

}  // namespace montegrad::kernels::simd
#endif
