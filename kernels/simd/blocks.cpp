#include "kernels/simd/blocks.hpp"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/blocks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

/// Rows are often a few samples long, so these are narrow.
template <class T>
using RowTag = hn::CappedTag<T, 32 / sizeof(T)>;

/// Calls `work(count)`, with a constant for the usual short rows so that their loops go.
template <class Work>
HWY_INLINE void with_row_length(Size count, Work work) {
  if (count == 8) return work(std::integral_constant<Size, 8>());
  if (count == 16) return work(std::integral_constant<Size, 16>());
  work(count);
}

template <class To, class From>
HWY_INLINE void copy_row(To* HWY_RESTRICT to, const From* HWY_RESTRICT from, Size count) {
  Size j = 0;
  if constexpr (std::is_same_v<To, From>) {
    constexpr Size n = hn::MaxLanes(RowTag<To>());
    for (; j + n <= count; j += n) hn::StoreU(hn::LoadU(RowTag<To>(), from + j), RowTag<To>(), to + j);
    for (j = count - count % n; j < count; ++j) to[j] = from[j];
  } else {
#pragma omp simd
    for (j = 0; j < count; ++j) to[j] = static_cast<To>(from[j]);
  }
}

template <class T>
HWY_INLINE void fill_row(T* to, T value, Size count) {
  constexpr Size n = hn::MaxLanes(RowTag<T>());
  Size j = 0;
  for (; j + n <= count; j += n) hn::StoreU(hn::Set(RowTag<T>(), value), RowTag<T>(), to + j);
  for (j = count - count % n; j < count; ++j) to[j] = value;
}

/// Four rows of `to` from as many columns of `from`, as far as whole squares go. Returns how far that is.
template <class T>
HWY_INLINE Size transpose_rows([[maybe_unused]] T* to, [[maybe_unused]] Size row, [[maybe_unused]] const T* from,
                               [[maybe_unused]] Size column, [[maybe_unused]] Size count) {
  Size j = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<T, 4> d;
  for (; j + 4 <= count; j += 4, from += 4 * column) {
    const auto x0 = hn::LoadU(d, from), x1 = hn::LoadU(d, from + column);
    const auto x2 = hn::LoadU(d, from + 2 * column), x3 = hn::LoadU(d, from + 3 * column);
    const auto low02 = hn::InterleaveLower(d, x0, x2), low13 = hn::InterleaveLower(d, x1, x3);
    const auto high02 = hn::InterleaveUpper(d, x0, x2), high13 = hn::InterleaveUpper(d, x1, x3);
    hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to + j);
    hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + row + j);
    hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * row + j);
    hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * row + j);
  }
#endif
  return j;
}

template <class To, class From>
void copy(const Block& to_block, const Block& from_block, Size rows, Size columns) {
  const Size to_row = to_block.row, to_column = to_block.column, from_row = from_block.row,
             from_column = from_block.column;
  auto* to = static_cast<To*>(to_block.first);
  const auto* from = static_cast<const From*>(from_block.first);
  if (to_column == 1 && from_column == 1) {
    return with_row_length(columns, [=](auto count) HWY_ATTR {
      for (Size i = 0; i < rows; ++i) copy_row(to + i * to_row, from + i * from_row, count);
    });
  }
  if (to_column == 1 && from_column == 0) {
    return with_row_length(columns, [=](auto count) HWY_ATTR {
      for (Size i = 0; i < rows; ++i) fill_row(to + i * to_row, static_cast<To>(from[i * from_row]), count);
    });
  }
  Size i = 0;
  if constexpr (std::is_same_v<To, From> && sizeof(To) == 4) {
    for (; to_column == 1 && from_row == 1 && i + 4 <= rows; i += 4) {
      for (Size j = transpose_rows(to + i * to_row, to_row, from + i, from_column, columns); j < columns; ++j) {
        for (Size k = i; k < i + 4; ++k) to[k * to_row + j] = from[k + j * from_column];
      }
    }
  }
  for (; i < rows; ++i) {
    for (Size j = 0; j < columns; ++j)
      to[i * to_row + j * to_column] = static_cast<To>(from[i * from_row + j * from_column]);
  }
}

/// Calls `on_row(to, from, index, count)` on each row, if those are runs of neighbours with one index. Otherwise it
/// calls `on_one(to, from, index)` on each element.
template <class To, class From, class OnRow, class OnOne>
HWY_INLINE void for_each_indexed(const Block to, const Block from, const Block index, Size rows, Size columns,
                                 OnRow on_row, OnOne on_one) {
  auto* t = static_cast<To*>(to.first);
  const auto* f = static_cast<const From*>(from.first);
  const auto* at = static_cast<const Integer<From>*>(index.first);
  if (index.column == 0 && from.column == 1 && to.column == 1) {
    return with_row_length(columns, [=](auto count) HWY_ATTR {
      for (Size i = 0; i < rows; ++i) on_row(t + i * to.row, f + i * from.row, at[i * index.row], count);
    });
  }
  const auto each = [&](auto to_step, auto from_step, auto index_step) HWY_ATTR {
    for (Size i = 0; i < rows; ++i, t += to.row, f += from.row, at += index.row) {
#pragma GCC unroll 4
      for (Size j = 0; j < columns; ++j) on_one(t + j * to_step, f + j * from_step, at[j * index_step]);
    }
  };
  constexpr std::integral_constant<Size, 0> zero;
  constexpr std::integral_constant<Size, 1> one;
  if (index.column == 1 && to.column == 1 && from.column == 0) return each(one, zero, one);
  if (index.column == 1 && to.column == 0 && from.column == 1) return each(zero, one, one);
  each(to.column, from.column, index.column);
}

template <class T>
void gather(const Block& to, const Block& from, const Block& index, Size stride, Size rows, Size columns) {
  for_each_indexed<T, T>(
      to, from, index, rows, columns,
      [=](T* t, const T* f, Size at, Size count) HWY_ATTR { copy_row(t, f + at * stride, count); },
      [=](T* t, const T* f, Size at) HWY_ATTR { *t = f[at * stride]; });
}

template <class To, class From>
void scatter(const Block& to, const Block& from, const Block& index, Size stride, Size rows, Size columns) {
  const auto add_row = [=](To* t, const From* f, Size at, Size count) HWY_ATTR {
    const RowTag<To> d;
    constexpr Size n = hn::MaxLanes(RowTag<To>());
    t += at * stride;
    Size j = 0;
    for (; j + n <= count; j += n) hn::StoreU(hn::LoadU(d, t + j) + load_as(d, f + j), d, t + j);
    for (j = count - count % n; j < count; ++j) t[j] += f[j];
  };
  for_each_indexed<To, From>(to, from, index, rows, columns, add_row,
                             [=](To* t, const From* f, Size at) HWY_ATTR { t[at * stride] += *f; });
}

template <class To>
Copy find_copy_to(Element from) {
  switch (from) {
    case Element::float32: return copy<To, float>;
    case Element::float64: return copy<To, double>;
    case Element::int32: return copy<To, std::int32_t>;
    default: return copy<To, std::int64_t>;
  }
}

Copy find_copy(Element to, Element from) {
  switch (to) {
    case Element::float32: return find_copy_to<float>(from);
    case Element::float64: return find_copy_to<double>(from);
    case Element::int32: return find_copy_to<std::int32_t>(from);
    default: return find_copy_to<std::int64_t>(from);
  }
}

Indexed find_gather(bool wide) { return wide ? gather<double> : gather<float>; }
Indexed find_scatter(bool wide_to, bool wide_from) {
  return wide_from ? scatter<double, double> : wide_to ? scatter<double, float> : scatter<float, float>;
}

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_copy);
HWY_EXPORT(find_gather);
HWY_EXPORT(find_scatter);
Copy copy_routine(Element to, Element from) { return HWY_DYNAMIC_DISPATCH(find_copy)(to, from); }
Indexed gather_routine(bool wide) { return HWY_DYNAMIC_DISPATCH(find_gather)(wide); }
Indexed scatter_routine(bool wide_to, bool wide_from) { return HWY_DYNAMIC_DISPATCH(find_scatter)(wide_to, wide_from); }

}  // namespace montegrad::kernels::simd
#endif
