// Counts the entries of an ascending row that are at most x, with as few gathers as the shape allows.
#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/search.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

template <class T>
struct Search {
  using I = Integer<T>;
  static constexpr Tag<T> d{};
  static constexpr Tag<I> di{};

  /// All ones where the entry is at most the lane's x.
  HWY_INLINE Vec<I> passes(Vec<T> entry, Size lane) const {
    return hn::BitCast(di, hn::VecFromMask(d, entry <= hn::Load(d, x + lane)));
  }

  /// Compares with every entry. `entry(k, lane)` gives a vector of them.
  template <class Entry>
  HWY_INLINE void compare_all(Entry entry) const {
    for (Size i = 0; i < lanes; i += lanes_of<T>) {
      Vec<I> count = hn::Zero(di);
      for (Size k = 0; k < width; ++k) count = count - passes(entry(k, i), i);
      hn::Store(count, di, found + i);
    }
  }

  /// One level of a binary search over the whole tile, so that its look-ups do not wait for each other.
  template <class Entry>
  HWY_INLINE void descend(Size half, Entry entry) const {
    for (Size i = 0; i < lanes; i += lanes_of<T>) {
      const Vec<I> before = hn::Load(di, found + i);
      hn::Store(before + hn::And(hn::Set(di, half), passes(entry(before, i), i)), di, found + i);
    }
  }

  /// The first levels of the tree have few nodes, so they are searched by node number in a SmallTable.
  HWY_INLINE void in_one_row(const T* entries) const {
    constexpr Size capacity = std::max<Size>(SmallTable<T>::capacity, 1);
    I starts[capacity + 1] = {};
    Size left = width + 1;
    std::fill_n(found, lanes, 0);
    for (Size nodes = 1; nodes < capacity && left > 1; nodes *= 2, left -= left / 2) {
      T pivots[capacity + 1] = {};
      for (Size k = nodes - 1; k >= 0; --k) {
        pivots[k] = entries[starts[k] + left / 2 - 1];
        starts[2 * k + 1] = starts[k] + left / 2;
        starts[2 * k] = starts[k];
      }
      const SmallTable<T> table(pivots);
      for (Size i = 0; i < lanes; i += lanes_of<T>) {
        const Vec<I> node = hn::Load(di, found + i);
        hn::Store(node + node - passes(table[node], i), di, found + i);
      }
    }
    const SmallTable<I> start_of(starts);
    for (Size i = 0; i < lanes; i += lanes_of<T>) hn::Store(start_of[hn::Load(di, found + i)], di, found + i);
    for (; left > 1; left -= left / 2) {
      descend(left / 2,
              [&](Vec<I> before, Size) HWY_ATTR { return hn::GatherIndex(d, entries + left / 2 - 1, before); });
    }
  }

  /// Each lane has its own row of a shared table.
  HWY_INLINE void in_own_rows(const T* entries, Size rows, const I* row, Size stride) const {
    constexpr Size few = 8;
    if (rows <= SmallTable<T>::capacity && width <= few) {
      T columns[few][SmallTable<T>::capacity + 2];
      for (Size k = 0; k < width; ++k) {
        for (Size r = 0; r < SmallTable<T>::capacity; ++r) columns[k][r] = entries[std::min(r, rows - 1) * stride + k];
      }
      return compare_all([&](Size k, Size i) HWY_ATTR { return SmallTable<T>(columns[k])[hn::Load(di, row + i)]; });
    }
    for (Size i = 0; i < lanes; ++i) found[i] = row[i] * stride;
    for (Size left = width + 1; left > 1; left -= left / 2) {
      descend(left / 2,
              [&](Vec<I> before, Size) HWY_ATTR { return hn::GatherIndex(d, entries + left / 2 - 1, before); });
    }
    for (Size i = 0; i < lanes; ++i) found[i] -= row[i] * stride;
  }

  const T* x;
  I* found;
  Size width, lanes;
};

template <class T>
void search(const Instruction& ins, Tile& tile) {
  const Operand& array = ins.in[0];
  const Size lanes = tile.lanes;
  const Size stride = ins.extra.length;
  const T* entries = at<T>(tile, array);
  const Search<T> s{at<T>(tile, ins.in[2]), at<Integer<T>>(tile, ins.out), ins.setting, lanes};
  if (ins.in[1].shared) {
    entries += shared_int<T>(tile, ins.in[1]) * stride * (array.shared ? 1 : lanes);
    constexpr Size few = 8;
    if (!array.shared)
      return s.compare_all([&](Size k, Size i) HWY_ATTR { return hn::Load(Tag<T>(), entries + k * lanes + i); });
    if (s.width > few) return s.in_one_row(entries);
    return s.compare_all([&](Size k, Size) HWY_ATTR { return hn::Set(Tag<T>(), entries[k]); });
  }
  const auto* row = at<Integer<T>>(tile, ins.in[1]);
  if (array.shared) return s.in_own_rows(entries, (array.length - s.width) / stride + 1, row, stride);
  for (Size i = 0; i < lanes; ++i) {
    s.found[i] = 0;
    for (Size k = 0; k < s.width; ++k) s.found[i] += entries[(row[i] * stride + k) * lanes + i] <= s.x[i] ? 1 : 0;
  }
}

Routine find_search(bool wide) { return wide ? search<double> : search<float>; }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_search);
Routine search_routine(bool wide) { return HWY_DYNAMIC_DISPATCH(find_search)(wide); }

}  // namespace montegrad::kernels::simd
#endif
