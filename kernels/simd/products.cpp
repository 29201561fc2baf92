// Sums of products. No sum's order depends on the width of a vector or on its place in a tile, so threads may share out
// the results in any way, and AVX2 and AVX-512 agree.
#include <algorithm>
#include <limits>

#include "kernels/simd/blocks.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

using Fold = Product::Fold;
using Form = Product::Form;

/// Eight samples fill only half of the widest vectors.
template <class T>
using Short = hn::CappedTag<T, 32 / sizeof(T)>;

class Prefetcher {
 public:
  HWY_INLINE Prefetcher(const Product& p, Size turns)
      : next_(p.ahead), bytes_per_turn_(p.ahead_bytes == 0 ? 0 : p.ahead_bytes / turns) {}

  HWY_INLINE void take_turn() {
    constexpr Size line = 64;
    for (owed_ += bytes_per_turn_; owed_ > 0; owed_ -= line, next_ += line) __builtin_prefetch(next_, 0, 2);
  }

 private:
  const std::byte* next_;
  Size bytes_per_turn_, owed_ = 0;
};

template <class Out>
HWY_INLINE void put_one(const Product& p, Size i, Size j, Out sum) {
  Out& c = static_cast<Out*>(p.c.first)[i * p.c.row + j * p.c.column];
  c = !p.adds ? p.sign * sum : p.fold == Fold::largest_b ? ops::max(c, sum) : c + p.sign * sum;
}

template <class Out, class D>
HWY_INLINE void put_vector(D from, hn::Vec<D> sums, Out* c, bool adds, Out sign) {
  constexpr Size n = hn::MaxLanes(D());
  const hn::CappedTag<Out, n> d;
  HWY_ALIGN hn::TFromD<D> lanes[n];
  hn::Store(sums, from, lanes);
  MONTEGRAD_UNROLL
  for (Size j = 0; j < n; j += hn::MaxLanes(d)) {
    const auto x = load_as(d, lanes + j);
    hn::StoreU(adds ? hn::MulAdd(x, hn::Set(d, sign), hn::LoadU(d, c + j)) : x * hn::Set(d, sign), d, c + j);
  }
}

/// Sums each NaN again. Guarding each term the first time would halve the speed of every tile.
template <class T>
HWY_NOINLINE void guard_tile(const Product& p, const T* a, const T* b, T* sums, Size rows, Size columns, Size width) {
  for (Size r = 0; r < rows; ++r) {
    for (Size c = 0; c < columns; ++c) {
      T& sum = sums[r * width + c];
      if (!std::isnan(sum)) continue;
      sum = 0;
      for (Size k = 0; k < p.depth; ++k) {
        const T x = a[r * p.a.row + k * p.a.column], y = b[k * p.b.row + c];
        sum = p.fold == Fold::unless_a_is_zero ? ops::guarded_fma(x, y, sum) : ops::guarded_fma(y, x, sum);
      }
    }
  }
}

/// For a tile at an edge, or whose results are not neighbours.
template <class Out, class T>
HWY_NOINLINE void put_tile(const Product& p, Out* first, const T* sums, Size rows, Size columns, Size width) {
  const Size down = p.c.row, across = p.c.column;
  const Out sign = p.sign;
  for (Size r = 0; r < rows; ++r, first += down, sums += width) {
    if (p.adds) {
      for (Size c = 0; c < columns; ++c) first[c * across] += sign * sums[c];
    } else {
      for (Size c = 0; c < columns; ++c) first[c * across] = sign * sums[c];
    }
  }
}

/// Keeps `rows` x `vectors` sums in registers. Rows past the last repeat it.
template <class Out, class D, int rows, int vectors>
HWY_NOINLINE void multiply_tile(const Product& p, Size i, Size j, const hn::TFromD<D>* b) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  const D d;
  constexpr Size n = hn::MaxLanes(d);
  const T* a[rows];
  V sums[rows][vectors];
  MONTEGRAD_UNROLL
  for (int r = 0; r < rows; ++r) {
    a[r] = static_cast<const T*>(p.a.first) + std::min(i + r, p.rows - 1) * p.a.row;
    MONTEGRAD_UNROLL
    for (int v = 0; v < vectors; ++v) sums[r][v] = hn::Zero(d);
  }
  const Size a_step = p.a.column, b_step = p.b.row;
  const T* row = b;
#pragma GCC unroll 2
  for (Size left = p.depth, at = 0; left > 0; --left, at += a_step, row += b_step) {
    V y[vectors];
    MONTEGRAD_UNROLL
    for (int v = 0; v < vectors; ++v) y[v] = hn::LoadU(d, row + v * n);
    MONTEGRAD_UNROLL
    for (int r = 0; r < rows; ++r) {
      const V x = hn::Set(d, a[r][at]);
      MONTEGRAD_UNROLL
      for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(x, y[v], sums[r][v]);
    }
  }

  bool needs_guard = false;
  if (p.fold != Fold::sum) {
    V all = hn::Zero(d);
    MONTEGRAD_UNROLL
    for (int k = 0; k < rows * vectors; ++k) all += sums[k / vectors][k % vectors];
    needs_guard = !hn::AllFalse(d, hn::IsNaN(all));
  }
  const Size c_step = p.c.row, height = std::min<Size>(p.rows - i, rows), width = std::min(p.columns - j, vectors * n);
  Out* c = static_cast<Out*>(p.c.first) + i * c_step + j * p.c.column;
  if (HWY_LIKELY(p.c.column == 1 && width == vectors * n && !needs_guard)) {
    const bool adds = p.adds;
    const Out sign = p.sign;
    MONTEGRAD_UNROLL
    for (int k = 0; k < rows * vectors; ++k) {
      if (k / vectors < height)
        put_vector(d, sums[k / vectors][k % vectors], c + k / vectors * c_step + k % vectors * n, adds, sign);
    }
    return;
  }
  HWY_ALIGN T tile[rows * vectors * n];
  MONTEGRAD_UNROLL
  for (int k = 0; k < rows * vectors; ++k) hn::Store(sums[k / vectors][k % vectors], d, tile + k * n);
  if (needs_guard) guard_tile(p, a[0], b, tile, height, width, vectors * n);
  put_tile(p, c, tile, height, width, vectors * n);
}

template <class Out, class T>
void multiply_matrices(const Product& p) {
  constexpr Size n = lanes_of<T>;
  const auto* first = static_cast<const T*>(p.b.first);
  const Size panels = (p.columns + n - 1) / (2 * n);  // that have more than one vector
  const bool has_narrow_panel = panels * 2 * n < p.columns;
  Prefetcher ahead(p, panels * ((p.rows + 5) / 6) + (has_narrow_panel ? (p.rows + 7) / 8 : 0));
  for (Size i = 0; i < p.rows && panels > 0; i += 6) {
    const auto tile = p.rows - i > 4   ? multiply_tile<Out, Tag<T>, 6, 2>
                      : p.rows - i > 2 ? multiply_tile<Out, Tag<T>, 4, 2>
                                       : multiply_tile<Out, Tag<T>, 2, 2>;
    for (Size k = 0; k < panels; ++k, ahead.take_turn()) tile(p, i, k * 2 * n, first + k * p.b.column);
  }
  const bool is_short = p.columns - panels * 2 * n <= Size{hn::MaxLanes(Short<T>())};
  for (Size i = 0; i < p.rows && has_narrow_panel; i += 8, ahead.take_turn()) {
    const auto tile = p.rows - i > 4
                          ? (is_short ? multiply_tile<Out, Short<T>, 8, 1> : multiply_tile<Out, Tag<T>, 8, 1>)
                          : (is_short ? multiply_tile<Out, Short<T>, 4, 1> : multiply_tile<Out, Tag<T>, 4, 1>);
    tile(p, i, panels * 2 * n, first + panels * p.b.column);
  }
}

template <Fold fold, class D>
struct Folding {
  using V = hn::Vec<D>;
  static HWY_INLINE V start() {
    return hn::Set(D(), fold == Fold::largest_b ? -std::numeric_limits<hn::TFromD<D>>::infinity() : 0);
  }
  static HWY_INLINE V step(V sum, V a, V b) {
    if constexpr (fold == Fold::largest_b) return max_or_nan(sum, b);
    if constexpr (fold == Fold::unless_a_is_zero) b = hn::IfThenZeroElse(a == hn::Zero(D()), b);
    if constexpr (fold == Fold::unless_b_is_zero) a = hn::IfThenZeroElse(b == hn::Zero(D()), a);
    return hn::MulAdd(a, b, sum);
  }
  static HWY_INLINE V join(V x, V y) { return fold == Fold::largest_b ? max_or_nan(x, y) : x + y; }
};

/// A lane for each sum. A deep one is kept in four parts, so that its steps overlap.
template <class Out, class D, Fold fold, bool repeats_a>
void sum_across_with(const Product& p) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using F = Folding<fold, D>;
  const D d;
  constexpr Size n = hn::MaxLanes(d);
  const Size a_step = p.a.row, b_step = p.b.row, depth = p.depth, columns = p.columns;
  const Size in_vectors = p.c.column == 1 && fold != Fold::largest_b ? columns - columns % n : 0;
  const bool adds = p.adds;
  const Out sign = p.sign;
  Prefetcher ahead(p, (columns + n - 1) / n);
  for (Size j = 0; j < columns; j += n) {
    ahead.take_turn();
    const T* a = static_cast<const T*>(p.a.first) + (repeats_a ? 0 : j);
    const T* b = static_cast<const T*>(p.b.first) + j;
    const auto step = [&](V sum) HWY_ATTR {
      sum = F::step(sum, repeats_a ? hn::Set(d, *a) : hn::LoadU(d, a), hn::LoadU(d, b));
      a += a_step, b += b_step;
      return sum;
    };
    V sum = F::start();
    if (depth >= 4) {
      V parts[] = {sum, sum, sum, sum};
      for (Size k = depth / 4; k > 0; --k) {
        MONTEGRAD_UNROLL
        for (V& part : parts) part = step(part);
      }
      sum = F::join(F::join(parts[0], parts[1]), F::join(parts[2], parts[3]));
    }
    for (Size k = depth % 4; k > 0; --k) sum = step(sum);
    if (j < in_vectors) {
      put_vector(d, sum, static_cast<Out*>(p.c.first) + j, adds, sign);
      continue;
    }
    HWY_ALIGN T lanes[n];
    hn::Store(sum, d, lanes);
    for (Size k = 0; k < std::min(n, columns - j); ++k) put_one<Out>(p, 0, j + k, lanes[k]);
  }
}

template <class Out, class T, Fold fold, bool repeats_a>
void sum_across(const Product& p) {
  p.columns <= Size{hn::MaxLanes(Short<T>())} ? sum_across_with<Out, Short<T>, fold, repeats_a>(p)
                                              : sum_across_with<Out, Tag<T>, fold, repeats_a>(p);
}

/// All the lanes for one sum.
template <class Out, class T, Fold fold, bool repeats_a>
void sum_along(const Product& p) {
  using D = Short<T>;
  using F = Folding<fold, D>;
  using V = hn::Vec<D>;
  const D d;
  constexpr Size n = hn::MaxLanes(d);
  const Size depth = p.depth;
  const auto in_tail = hn::FirstN(d, depth % n);
  Prefetcher ahead(p, p.columns);
  for (Size j = 0; j < p.columns; ++j) {
    ahead.take_turn();
    const T* a = static_cast<const T*>(p.a.first) + j * p.a.row;
    const T* b = static_cast<const T*>(p.b.first) + j * p.b.row;
    const auto step = [&](V sum, Size k) HWY_ATTR {
      return F::step(sum, repeats_a ? hn::Set(d, *a) : hn::LoadU(d, a + k), hn::LoadU(d, b + k));
    };
    V parts[] = {F::start(), F::start(), F::start(), F::start()};
    Size k = 0;
    for (; k + 4 * n <= depth; k += 4 * n) {
      MONTEGRAD_UNROLL
      for (Size v = 0; v < 4; ++v) parts[v] = step(parts[v], k + v * n);
    }
    MONTEGRAD_UNROLL
    for (Size v = 0; v < 3; ++v) {
      if (k + n <= depth) parts[v] = step(parts[v], k), k += n;
    }
    if (k < depth) parts[3] = hn::IfThenElse(in_tail, step(parts[3], k), parts[3]);
    const V sums = F::join(F::join(parts[0], parts[1]), F::join(parts[2], parts[3]));
    T sum = hn::GetLane(hn::SumOfLanes(d, sums));
    if constexpr (fold == Fold::largest_b) {
      T lanes[n];
      hn::StoreU(sums, d, lanes);
      sum = lanes[0];
      for (const T x : lanes) sum = ops::max(sum, x);
    }
    put_one<Out>(p, 0, j, sum);
  }
}

template <class Out, class T, Form form, Fold fold>
HWY_INLINE void sum_with(const Product& p) {
  if (fold == Fold::largest_b || p.a.column == 0)
    return form == Form::across ? sum_across<Out, T, fold, true>(p) : sum_along<Out, T, fold, true>(p);
  if constexpr (fold != Fold::largest_b)
    return form == Form::across ? sum_across<Out, T, fold, false>(p) : sum_along<Out, T, fold, false>(p);
}

template <class Out, class T, Form form>
void sum_row(const Product& p) {
  switch (p.fold) {
    case Fold::sum: return sum_with<Out, T, form, Fold::sum>(p);
    case Fold::unless_a_is_zero: return sum_with<Out, T, form, Fold::unless_a_is_zero>(p);
    case Fold::unless_b_is_zero: return sum_with<Out, T, form, Fold::unless_b_is_zero>(p);
    case Fold::largest_b: return sum_with<Out, T, form, Fold::largest_b>(p);
  }
}

template <class Out, class T>
Multiply choose(Form form) {
  return form == Form::matrix   ? multiply_matrices<Out, T>
         : form == Form::across ? sum_row<Out, T, Form::across>
                                : sum_row<Out, T, Form::along>;
}

Multiply find_product(Form form, bool wide_c, bool wide) {
  return wide ? choose<double, double>(form) : wide_c ? choose<double, float>(form) : choose<float, float>(form);
}
Size find_panel_width(bool wide) { return 2 * (wide ? lanes_of<double> : lanes_of<float>); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_product);
HWY_EXPORT(find_panel_width);
Multiply product_routine(Product::Form form, bool wide_c, bool wide) {
  return HWY_DYNAMIC_DISPATCH(find_product)(form, wide_c, wide);
}
Size panel_width(bool wide) { return HWY_DYNAMIC_DISPATCH(find_panel_width)(wide); }

}  // namespace montegrad::kernels::simd
#endif
