#include <algorithm>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

using E = Elementwise;

template <class V>
HWY_INLINE V long_step(V high, V low, V term) {
  const V size = hn::Abs(high + term);
  return term + hn::IfThenElseZero(size + size > hn::Abs(high), low);
}

template <class V>
HWY_INLINE V long_rest(V high, V step) {
  const V rest = step - ((high + step) - high);
  return hn::IfThenElseZero(hn::Abs(rest) < hn::Abs(high), rest);
}

/// An operation with no form here runs its scalar definition in a loop, which the compiler vectorises if it can.
template <E op, class T>
struct VectorForm;

#define MONTEGRAD_VECTOR_FORM(name, parameters, expression)     \
  template <class T>                                            \
  struct VectorForm<E::name, T> {                               \
    using V = Vec<T>;                                           \
    using M = Math<T>;                                          \
    static HWY_INLINE V apply parameters { return expression; } \
  };
MONTEGRAD_VECTOR_FORM(add, (V a, V b), a + b)
MONTEGRAD_VECTOR_FORM(sub, (V a, V b), a - b)
MONTEGRAD_VECTOR_FORM(mul, (V a, V b), hn::Mul(a, b))
MONTEGRAD_VECTOR_FORM(div, (V a, V b), a / b)
MONTEGRAD_VECTOR_FORM(neg, (V a), hn::Neg(a))
MONTEGRAD_VECTOR_FORM(fma, (V a, V b, V c), hn::MulAdd(a, b, c))
MONTEGRAD_VECTOR_FORM(fnma, (V a, V b, V c), hn::NegMulAdd(a, b, c))
MONTEGRAD_VECTOR_FORM(guarded_mul, (V a, V b), hn::IfThenZeroElse(a == M::all(0), hn::Mul(a, b)))
MONTEGRAD_VECTOR_FORM(guarded_fma, (V a, V b, V c), hn::MulAdd(a, hn::IfThenZeroElse(a == M::all(0), b), c))
MONTEGRAD_VECTOR_FORM(long_add, (V high, V low, V term), high + long_step(high, low, term))
MONTEGRAD_VECTOR_FORM(long_add_rest, (V high, V low, V term), long_rest(high, long_step(high, low, term)))
MONTEGRAD_VECTOR_FORM(min, (V a, V b), hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b))
MONTEGRAD_VECTOR_FORM(max, (V a, V b), max_or_nan(a, b))
MONTEGRAD_VECTOR_FORM(share_of_max, (V a, V b),
                      hn::IfThenElse(a > b, M::all(1), hn::IfThenElseZero(a == b, M::all(0.5))))
MONTEGRAD_VECTOR_FORM(abs, (V a), hn::Abs(a))
MONTEGRAD_VECTOR_FORM(less, (V a, V b), hn::VecFromMask(M::d, a < b))
MONTEGRAD_VECTOR_FORM(less_equal, (V a, V b), hn::VecFromMask(M::d, a <= b))
MONTEGRAD_VECTOR_FORM(equal, (V a, V b), hn::VecFromMask(M::d, a == b))
MONTEGRAD_VECTOR_FORM(both, (V a, V b), hn::And(a, b))
MONTEGRAD_VECTOR_FORM(either, (V a, V b), hn::Or(a, b))
MONTEGRAD_VECTOR_FORM(invert, (V a), hn::Not(a))
MONTEGRAD_VECTOR_FORM(select, (V c, V a, V b), hn::Or(hn::And(c, a), hn::AndNot(c, b)))
#if MONTEGRAD_VECTOR_FMA
MONTEGRAD_VECTOR_FORM(floor, (V a), hn::Floor(a))
MONTEGRAD_VECTOR_FORM(sqrt, (V a), hn::Sqrt(a))
MONTEGRAD_VECTOR_FORM(expm1, (V a), M::expm1(a))
MONTEGRAD_VECTOR_FORM(log1p, (V a), M::log1p(a))
MONTEGRAD_VECTOR_FORM(tanh, (V a), M::tanh(a))
MONTEGRAD_VECTOR_FORM(sigmoid, (V a), M::sigmoid(a))
MONTEGRAD_VECTOR_FORM(erf, (V a), M::erf(a))
MONTEGRAD_VECTOR_FORM(erfc, (V a), M::erfc(a))
MONTEGRAD_VECTOR_FORM(normal_quantile, (V a), M::normal_quantile(a))
MONTEGRAD_VECTOR_FORM(softplus, (V a), M::softplus_sigmoid(a).first)

/// `apply` is wrong where `is_outside`. `anywhere` is slower, and gives the same bits inside.
#define MONTEGRAD_LIMITED_FORM(name, outside, expression)                \
  template <class T>                                                     \
  struct VectorForm<E::name, T> {                                        \
    using M = Math<T>;                                                   \
    static HWY_INLINE auto is_outside(Vec<T> a) { return outside; }      \
    static HWY_INLINE Vec<T> apply(Vec<T> a) { return expression; }      \
    static HWY_NOINLINE Vec<T> anywhere(Vec<T> a) { return M::name(a); } \
  };
MONTEGRAD_LIMITED_FORM(exp, hn::Abs(a) > M::all(M::exp_limit), M::exp_in_range(a))
MONTEGRAD_LIMITED_FORM(log, hn::Not(hn::And(a >= M::all(M::Limits::min()), a <= M::all(M::Limits::max()))),
                       M::log_of_normal(a, M::all(0)))
MONTEGRAD_LIMITED_FORM(sin, hn::Abs(a) > M::all(M::reduction_limit), M::sin_cos_in_range(a).first)
MONTEGRAD_LIMITED_FORM(cos, hn::Abs(a) > M::all(M::reduction_limit), M::sin_cos_in_range(a).second)
#endif

template <class T>
using real = T;
template <class T>
using integer = Integer<T>;
template <class T>
using boolean = Integer<T>;

template <E op, class T>
struct ScalarForm;

#define MONTEGRAD_SCALAR_FORM(name, arity, operand, result, ...)                                   \
  template <class T>                                                                               \
  struct ScalarForm<E::name, T> {                                                                  \
    using In = operand<T>;                                                                         \
    using Out = result<T>;                                                                         \
    template <class... X>                                                                          \
    static HWY_INLINE Out apply(X... x) {                                                          \
      using Native = std::conditional_t<std::is_integral_v<In>, int, T>;                           \
      const auto y = ops::name(static_cast<Native>(x)...);                                         \
      return std::is_same_v<decltype(y), const bool> ? -static_cast<Out>(y) : static_cast<Out>(y); \
    }                                                                                              \
  };
MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_SCALAR_FORM)

/// How many vectors a loop takes at once, so that their chains of dependent operations overlap.
template <class T>
constexpr Size unroll = lanes_of<T> == 1 ? 1 : std::min<Size>(lane_multiple / lanes_of<T>, 4);

template <class Form, class T>
HWY_INLINE bool is_within(const T* x) {
  auto outside = Form::is_outside(hn::LoadU(Tag<T>(), x));
  MONTEGRAD_UNROLL
  for (Size k = 1; k < unroll<T>; ++k)
    outside = hn::Or(outside, Form::is_outside(hn::LoadU(Tag<T>(), x + k * lanes_of<T>)));
  return hn::AllFalse(Tag<T>(), outside);
}

template <class Form, class T>
concept Limited = requires(Vec<T> x) { Form::anywhere(x); };

/// A shared result is one row, padded to whole vectors.
struct Shape {
  Size rows, width;
};
template <class T>
HWY_INLINE Shape shape_of(const Instruction& ins, const Tile& tile) {
  constexpr Size step = unroll<T> * lanes_of<T>;
  return ins.out.shared ? Shape{1, (ins.out.length + step - 1) / step * step} : Shape{ins.out.length, tile.lanes};
}

template <class T, bool broadcast>
struct Reader {
  HWY_INLINE explicit Reader(const T* from)
      : row(from), same(broadcast ? hn::Set(Tag<T>(), *from) : hn::Zero(Tag<T>())) {}
  HWY_INLINE Vec<T> operator[](Size i) const { return broadcast ? same : hn::LoadU(Tag<T>(), row + i); }
  const T* row;
  Vec<T> same;
};

template <class Form, class T, class... Readers>
HWY_INLINE void vector_row(T* out, Size width, Readers... x) {
  Size i = 0;
  do {
    if constexpr (Limited<Form, T>) {
      if (HWY_UNLIKELY(!is_within<Form>((x.row + i)...))) {
        for (Size k = i; k < i + unroll<T> * lanes_of<T>; k += lanes_of<T>)
          hn::StoreU(Form::anywhere(x[k]...), Tag<T>(), out + k);
        continue;
      }
    }
    Vec<T> y[unroll<T>];
    MONTEGRAD_UNROLL
    for (Size k = 0; k < unroll<T>; ++k) y[k] = Form::apply(x[i + k * lanes_of<T>]...);
    MONTEGRAD_UNROLL
    for (Size k = 0; k < unroll<T>; ++k) hn::StoreU(y[k], Tag<T>(), out + i + k * lanes_of<T>);
  } while ((i += unroll<T> * lanes_of<T>) < width);
}

/// Computes the used lanes of each row, and gives the others copies of them.
template <class Form, class T>
HWY_INLINE void short_rows(const T* x, T* out, Size rows, const Tile& tile) {
  const Size lanes = tile.lanes, used = std::max<Size>(tile.used, lanes_of<T>);
  for (Size row = 0; row < rows * lanes; row += lanes) {
    for (Size i = row; i < row + used; i += lanes_of<T>) {
      Vec<T> y = hn::LoadU(Tag<T>(), x + i);
      if constexpr (Limited<Form, T>) {
        y = HWY_LIKELY(hn::AllFalse(Tag<T>(), Form::is_outside(y))) ? Form::apply(y) : Form::anywhere(y);
      } else {
        y = Form::apply(y);
      }
      for (Size copy = i; copy < row + lanes; copy += used) hn::StoreU(y, Tag<T>(), out + copy);
    }
  }
}

constexpr bool has_bit(unsigned bits, std::size_t k) { return (bits >> k & 1U) != 0; }

template <E op, class T, unsigned broadcast, std::size_t... K>
void run(const Instruction& ins, Tile& tile) {
  const auto [rows, width] = shape_of<T>(ins, tile);
  if constexpr (requires { sizeof(VectorForm<op, T>); }) {
    T* out = at<T>(tile, ins.out);
    const T* x[] = {at<T>(tile, ins.in[K])...};
    if constexpr (sizeof...(K) == 1) {  // which all the costly ones are
      if (tile.used < lane_multiple && !ins.out.shared) return short_rows<VectorForm<op, T>>(x[0], out, rows, tile);
    }
    const Size step[] = {row_step(tile, ins.in[K])...};
    // Rows that follow each other in every operand are one long row.
    const bool is_flat = ((step[K] == (has_bit(broadcast, K) ? 0 : width)) && ...);
    for (Size r = 0; r < (is_flat ? 1 : rows); ++r) {
      vector_row<VectorForm<op, T>>(out + r * width, is_flat ? rows * width : width,
                                    Reader<T, has_bit(broadcast, K)>(x[K] + r * step[K])...);
    }
  } else {
    for (Size r = 0; r < rows; ++r) {
      using Form = ScalarForm<op, T>;
      using In = typename Form::In;
      auto* out = at<typename Form::Out>(tile, ins.out) + r * width;
      const In* x[] = {(at<In>(tile, ins.in[K]) + r * row_step(tile, ins.in[K]))...};
      const In same[] = {*x[K]...};
      const Size count = ins.out.shared ? ins.out.length : width;
#pragma omp simd
      for (Size i = 0; i < count; ++i) out[i] = Form::apply((has_bit(broadcast, K) ? same[K] : x[K][i])...);
    }
  }
}

template <E op, class T>
void run_twins(const Instruction& ins, Tile& tile) {
  const Shape shape = shape_of<T>(ins, tile);
  const Size count = shape.rows * shape.width;
  const T* x = at<T>(tile, ins.in[0]);
  T* first = at<T>(tile, ins.out);
  T* second = at<T>(tile, ins.extra);
#if MONTEGRAD_VECTOR_FMA
  using M = Math<T>;
  using Sine = VectorForm<E::sin, T>;
  // The processor overlaps more chains of dependent operations if a loop takes half of each.
  T* decays = first == x ? second : first;
  for (Size i = 0; op == E::softplus_sigmoid && i < count; i += lanes_of<T>)
    hn::StoreU(M::decay(hn::LoadU(Tag<T>(), x + i)), Tag<T>(), decays + i);
  for (Size i = 0; i < count; i += unroll<T> * lanes_of<T>) {
    const auto operand = [&](Size k) HWY_ATTR { return hn::LoadU(Tag<T>(), x + i + k * lanes_of<T>); };
    const auto store = [&](Size k, typename M::Pair both) HWY_ATTR {
      hn::StoreU(both.first, Tag<T>(), first + i + k * lanes_of<T>);
      hn::StoreU(both.second, Tag<T>(), second + i + k * lanes_of<T>);
    };
    if (op == E::sin_cos && HWY_UNLIKELY(!is_within<Sine>(x + i))) {
      for (Size k = 0; k < unroll<T>; ++k) store(k, {M::sin(operand(k)), M::cos(operand(k))});
      continue;
    }
    typename M::Pair both[unroll<T>];
    MONTEGRAD_UNROLL
    for (Size k = 0; k < unroll<T>; ++k)
      both[k] = op == E::sin_cos ? M::sin_cos_in_range(operand(k))
                                 : M::softplus_sigmoid(operand(k), hn::LoadU(Tag<T>(), decays + i + k * lanes_of<T>));
    MONTEGRAD_UNROLL
    for (Size k = 0; k < unroll<T>; ++k) store(k, both[k]);
  }
#else
  for (Size i = 0; i < count; ++i) {
    const T v = x[i];
    first[i] = op == E::sin_cos ? ops::sin(v) : ops::softplus(v);
    second[i] = op == E::sin_cos ? ops::cos(v) : ops::sigmoid(v);
  }
#endif
}

template <E op, class T, unsigned broadcast = 0, std::size_t... K>
Routine variant(unsigned wanted, std::index_sequence<K...> operands) {
  if constexpr (broadcast + 2 < 1U << sizeof...(K)) {
    if (wanted != broadcast) return variant<op, T, broadcast + 1>(wanted, operands);
  }
  return run<op, T, broadcast, K...>;
}

template <class T>
Routine choose(E op, unsigned broadcast) {
  switch (op) {
#define MONTEGRAD_CASE(name, arity, ...) \
  case E::name: return variant<E::name, T>(broadcast, std::make_index_sequence<arity>());
    MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_CASE)
    case E::select: return variant<E::select, T>(broadcast, std::make_index_sequence<3>());
    case E::sin_cos: return run_twins<E::sin_cos, T>;
    case E::softplus_sigmoid: return run_twins<E::softplus_sigmoid, T>;
  }
  return nullptr;
}

Routine find_routine(bool wide, E op, unsigned broadcast) {
  return wide ? choose<double>(op, broadcast) : choose<float>(op, broadcast);
}
const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_routine);
HWY_EXPORT(target_name);
Routine elementwise_routine(bool wide, Elementwise op, unsigned broadcast) {
  return HWY_DYNAMIC_DISPATCH(find_routine)(wide, op, broadcast);
}
const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace montegrad::kernels::simd
#endif
