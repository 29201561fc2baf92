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

template <class Out, class T>
HWY_INLINE void put_vector(Vec<T> sums, Out* c, bool adds, Vec<Out> sign) {
  const Tag<Out> d;
  HWY_ALIGN T lanes[lanes_of<T>];
  hn::Store(sums, Tag<T>(), lanes);
  MONTEGRAD_UNROLL
  for (Size j = 0; j < lanes_of<T>; j += lanes_of<Out>) {
    const Vec<Out> x = load_as(d, lanes + j);
    hn::StoreU(adds ? hn::MulAdd(x, sign, hn::LoadU(d, c + j)) : x * sign, d, c + j);
  }
}

/// For a tile at an edge, or with a NaN. Guarding each term would halve the speed of all the others.
template <class Out, class T>
HWY_NOINLINE void put_tile(const Product& p, const T* a, const T* b, Size i, Size j, const T* sums, Size rows,
                           Size width) {
  for (Size r = 0; r < std::min(rows, p.rows - i); ++r) {
    for (Size c = 0; c < std::min(width, p.columns - j); ++c) {
      T sum = sums[r * width + c];
      if (HWY_UNLIKELY(std::isnan(sum)) && p.fold != Fold::sum) {
        sum = 0;
        for (Size k = 0; k < p.depth; ++k) {
          const T x = a[r * p.a.row + k * p.a.column], y = b[k * p.b.row + c];
          sum = p.fold == Fold::unless_a_is_zero ? ops::guarded_fma(x, y, sum) : ops::guarded_fma(y, x, sum);
        }
      }
      put_one<Out>(p, i + r, j + c, sum);
    }
  }
}

/// Keeps `rows` x `vectors` sums in registers. Rows past the last repeat it.
template <class Out, class T, int rows, int vectors>
HWY_NOINLINE void multiply_tile(const Product& p, Size i, Size j, const T* b) {
  const Tag<T> d;
  constexpr Size n = lanes_of<T>;
  const T* a[rows];
  Vec<T> sums[rows][vectors];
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
    Vec<T> y[vectors];
    MONTEGRAD_UNROLL
    for (int v = 0; v < vectors; ++v) y[v] = hn::LoadU(d, row + v * n);
    MONTEGRAD_UNROLL
    for (int r = 0; r < rows; ++r) {
      const Vec<T> x = hn::Set(d, a[r][at]);
      MONTEGRAD_UNROLL
      for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(x, y[v], sums[r][v]);
    }
  }

  bool is_plain = p.c.column == 1 && j + vectors * n <= p.columns;
  if (p.fold != Fold::sum) {
    Vec<T> all = hn::Zero(d);
    MONTEGRAD_UNROLL
    for (int k = 0; k < rows * vectors; ++k) all += sums[k / vectors][k % vectors];
    is_plain = is_plain && hn::AllFalse(d, hn::IsNaN(all));
  }
  if (HWY_LIKELY(is_plain)) {
    const Size c_step = p.c.row, valid = p.rows - i;
    Out* c = static_cast<Out*>(p.c.first) + i * c_step + j;
    const bool adds = p.adds;
    const Vec<Out> sign = hn::Set(Tag<Out>(), p.sign);
    MONTEGRAD_UNROLL
    for (int k = 0; k < rows * vectors; ++k) {
      if (k / vectors < valid)
        put_vector<Out, T>(sums[k / vectors][k % vectors], c + k / vectors * c_step + k % vectors * n, adds, sign);
    }
    return;
  }
  HWY_ALIGN T tile[rows * vectors * n];
  MONTEGRAD_UNROLL
  for (int k = 0; k < rows * vectors; ++k) hn::Store(sums[k / vectors][k % vectors], d, tile + k * n);
  put_tile<Out>(p, a[0], b, i, j, tile, rows, vectors * n);
}

template <class Out, class T>
void multiply_matrices(const Product& p) {
  constexpr Size n = lanes_of<T>;
  const auto* first = static_cast<const T*>(p.b.first);
  const Size panels = (p.columns + n - 1) / (2 * n);  // that have more than one vector
  const bool has_narrow_panel = panels * 2 * n < p.columns;
  Prefetcher ahead(p, panels * ((p.rows + 5) / 6) + (has_narrow_panel ? (p.rows + 7) / 8 : 0));
  for (Size i = 0; i < p.rows && panels > 0; i += 6) {
    const auto tile = p.rows - i > 4   ? multiply_tile<Out, T, 6, 2>
                      : p.rows - i > 2 ? multiply_tile<Out, T, 4, 2>
                                       : multiply_tile<Out, T, 2, 2>;
    for (Size k = 0; k < panels; ++k, ahead.take_turn()) tile(p, i, k * 2 * n, first + k * p.b.column);
  }
  for (Size i = 0; i < p.rows && has_narrow_panel; i += 8, ahead.take_turn()) {
    const auto tile = p.rows - i > 4 ? multiply_tile<Out, T, 8, 1> : multiply_tile<Out, T, 4, 1>;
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
template <class Out, class T, Fold fold, bool repeats_a>
void sum_across(const Product& p) {
  using F = Folding<fold, Tag<T>>;
  const Tag<T> d;
  constexpr Size n = lanes_of<T>;
  const Size a_step = p.a.row, b_step = p.b.row, depth = p.depth, columns = p.columns;
  const Size in_vectors = p.c.column == 1 && fold != Fold::largest_b ? columns - columns % n : 0;
  const bool adds = p.adds;
  const Vec<Out> sign = hn::Set(Tag<Out>(), p.sign);
  Prefetcher ahead(p, (columns + n - 1) / n);
  for (Size j = 0; j < columns; j += n) {
    ahead.take_turn();
    const T* a = static_cast<const T*>(p.a.first) + (repeats_a ? 0 : j);
    const T* b = static_cast<const T*>(p.b.first) + j;
    const auto step = [&](Vec<T> sum) HWY_ATTR {
      sum = F::step(sum, repeats_a ? hn::Set(d, *a) : hn::LoadU(d, a), hn::LoadU(d, b));
      a += a_step, b += b_step;
      return sum;
    };
    Vec<T> sum = F::start();
    if (depth >= 4) {
      Vec<T> parts[] = {sum, sum, sum, sum};
      for (Size k = depth / 4; k > 0; --k) {
        MONTEGRAD_UNROLL
        for (Vec<T>& part : parts) part = step(part);
      }
      sum = F::join(F::join(parts[0], parts[1]), F::join(parts[2], parts[3]));
    }
    for (Size k = depth % 4; k > 0; --k) sum = step(sum);
    if (j < in_vectors) {
      put_vector<Out, T>(sum, static_cast<Out*>(p.c.first) + j, adds, sign);
      continue;
    }
    HWY_ALIGN T lanes[n];
    hn::Store(sum, d, lanes);
    for (Size k = 0; k < std::min(n, columns - j); ++k) put_one<Out>(p, 0, j + k, lanes[k]);
  }
}

/// All the lanes for one sum.
template <class Out, class T, Fold fold, bool repeats_a>
void sum_along(const Product& p) {
  using D = hn::CappedTag<T, 32 / sizeof(T)>;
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
