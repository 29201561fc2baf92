// What each elementwise operation means for one value. The GPU and the reference run these very functions, and
// the SIMD path uses them for the operations that have no vector form.
#pragma once

#include "kernels/special.hpp"

// clang-format off
/// X(name, arity, operand type, result type, attribute, traits): the first rows of the table in host/ir/op.hpp, which
/// explains the traits. Each has a function of the same name below.
#define MONTEGRAD_ELEMENTWISE_OPS(X) \
  X(add,             2, real,    real,    none, plain) \
  X(sub,             2, real,    real,    none, plain) \
  X(mul,             2, real,    real,    none, plain) \
  X(div,             2, real,    real,    none, singular | partial) \
  X(neg,             1, real,    real,    none, plain) \
  X(fma,             3, real,    real,    none, plain) \
  X(fnma,            3, real,    real,    none, plain) \
  X(guarded_mul,     2, real,    real,    none, plain) \
  X(guarded_fma,     3, real,    real,    none, plain) \
  X(long_add,        3, real,    real,    none, plain) \
  X(long_add_rest,   3, real,    real,    none, plain) \
  X(min,             2, real,    real,    none, selects) \
  X(max,             2, real,    real,    none, selects) \
  X(share_of_max,    2, real,    real,    none, plain) \
  X(abs,             1, real,    real,    none, selects) \
  X(floor,           1, real,    real,    seam, plain) \
  X(sqrt,            1, real,    real,    none, singular | partial) \
  X(pow,             2, real,    real,    none, costly | singular | partial | pole) \
  X(exp,             1, real,    real,    none, costly) \
  X(expm1,           1, real,    real,    none, costly) \
  X(log,             1, real,    real,    none, costly | singular | partial | pole) \
  X(log1p,           1, real,    real,    none, costly | singular | partial | pole) \
  X(sin,             1, real,    real,    none, costly) \
  X(cos,             1, real,    real,    none, costly) \
  X(tanh,            1, real,    real,    none, costly) \
  X(sigmoid,         1, real,    real,    none, costly) \
  X(softplus,        1, real,    real,    none, costly) \
  X(erf,             1, real,    real,    none, costly) \
  X(erfc,            1, real,    real,    none, costly) \
  X(lgamma,          1, real,    real,    none, costly | pole) \
  X(digamma,         1, real,    real,    none, costly | partial | pole) \
  X(trigamma,        1, real,    real,    none, costly) \
  X(normal_quantile, 1, real,    real,    none, costly | singular | partial | pole) \
  X(less,            2, real,    boolean, none, plain) \
  X(less_equal,      2, real,    boolean, none, plain) \
  X(equal,           2, real,    boolean, none, plain) \
  X(to_int,          1, real,    integer, seam, plain) \
  X(to_real,         1, integer, real,    none, plain) \
  X(int_add,         2, integer, integer, none, plain) \
  X(int_sub,         2, integer, integer, none, plain) \
  X(int_mul,         2, integer, integer, none, plain) \
  X(int_div,         2, integer, integer, none, plain) \
  X(int_mod,         2, integer, integer, none, plain) \
  X(int_and,         2, integer, integer, none, plain) \
  X(int_min,         2, integer, integer, none, plain) \
  X(int_max,         2, integer, integer, none, plain) \
  X(shuffle,         3, integer, integer, none, plain) \
  X(int_less,        2, integer, boolean, none, plain) \
  X(int_equal,       2, integer, boolean, none, plain) \
  X(both,            2, boolean, boolean, none, plain) \
  X(either,          2, boolean, boolean, none, plain) \
  X(invert,          1, boolean, boolean, none, plain)
// clang-format on

namespace montegrad::kernels::ops {

#define MONTEGRAD_REAL_OP \
  template <class R>      \
  MONTEGRAD_INLINE

MONTEGRAD_REAL_OP R add(R a, R b) { return a + b; }
MONTEGRAD_REAL_OP R sub(R a, R b) { return a - b; }
MONTEGRAD_REAL_OP R mul(R a, R b) { return a * b; }
MONTEGRAD_REAL_OP R div(R a, R b) { return a / b; }
MONTEGRAD_REAL_OP R neg(R a) { return -a; }
MONTEGRAD_REAL_OP R fma(R a, R b, R c) { return ::fma(a, b, c); }
MONTEGRAD_REAL_OP R fnma(R a, R b, R c) { return ::fma(-a, b, c); }
// A zero `a` wins over an infinite or NaN `b`: this is how an unselected arm contributes exactly nothing.
MONTEGRAD_REAL_OP R guarded_mul(R a, R b) { return a == 0 ? R(0) : a * b; }
MONTEGRAD_REAL_OP R guarded_fma(R a, R b, R c) { return a == 0 ? c : ::fma(a, b, c); }
// The two halves of (high + low) + term, by Kahan's method. Where the term cancels most of `high`, plain addition is
// exact and `low` is dropped, so that x - x is still 0.
MONTEGRAD_REAL_OP bool keeps_low(R high, R term) { return 2 * ::fabs(high + term) > ::fabs(high); }
MONTEGRAD_REAL_OP R long_add(R high, R low, R term) { return high + (term + (keeps_low(high, term) ? low : R(0))); }
MONTEGRAD_REAL_OP R long_add_rest(R high, R low, R term) {
  const R step = term + (keeps_low(high, term) ? low : R(0));
  const R rest = step - ((high + step) - high);
  return ::fabs(rest) < ::fabs(high) ? rest : R(0);  // which leaves out a NaN
}
// Unlike fmin and fmax these keep a NaN, so that max(payoff, 0) cannot hide one.
// NOLINTBEGIN(misc-redundant-expression)
MONTEGRAD_REAL_OP R min(R a, R b) { return a < b || a != a ? a : b; }
MONTEGRAD_REAL_OP R max(R a, R b) { return a > b || a != a ? a : b; }
// NOLINTEND(misc-redundant-expression)
MONTEGRAD_REAL_OP R share_of_max(R a, R b) { return a > b ? R(1) : a == b ? R(0.5) : R(0); }
MONTEGRAD_REAL_OP R abs(R a) { return ::fabs(a); }
MONTEGRAD_REAL_OP R floor(R a) { return ::floor(a); }
MONTEGRAD_REAL_OP R sqrt(R a) { return ::sqrt(a); }
MONTEGRAD_REAL_OP R pow(R a, R b) { return ::pow(a, b); }
MONTEGRAD_REAL_OP R exp(R a) { return ::exp(a); }
MONTEGRAD_REAL_OP R expm1(R a) { return ::expm1(a); }
MONTEGRAD_REAL_OP R log(R a) { return ::log(a); }
MONTEGRAD_REAL_OP R log1p(R a) { return ::log1p(a); }
MONTEGRAD_REAL_OP R sin(R a) { return ::sin(a); }
MONTEGRAD_REAL_OP R cos(R a) { return ::cos(a); }
MONTEGRAD_REAL_OP void sin_cos(R a, R& sin, R& cos) {
  if constexpr (sizeof(R) == 4) {
    ::sincosf(a, &sin, &cos);
  } else {
    ::sincos(a, &sin, &cos);
  }
}
MONTEGRAD_REAL_OP R tanh(R a) { return ::tanh(a); }
MONTEGRAD_REAL_OP R sigmoid(R a) {
  const R e = ::exp(-::fabs(a));
  return (a > 0 ? R(1) : e) / (1 + e);
}
MONTEGRAD_REAL_OP R softplus(R a) { return (a > 0 ? a : R(0)) + ::log1p(::exp(-::fabs(a))); }
MONTEGRAD_REAL_OP R erf(R a) { return ::erf(a); }
MONTEGRAD_REAL_OP R erfc(R a) { return ::erfc(a); }
MONTEGRAD_REAL_OP R lgamma(R a) {
#ifdef __CUDACC_RTC__
  return ::lgamma(a);
#else
  int sign = 0;  // plain lgamma writes the sign to a global, which threads would race on
  return static_cast<R>(::lgamma_r(a, &sign));
#endif
}
MONTEGRAD_REAL_OP R digamma(R a) { return kernels::digamma(a); }
MONTEGRAD_REAL_OP R trigamma(R a) { return kernels::trigamma(a); }
MONTEGRAD_REAL_OP R normal_quantile(R a) { return kernels::normal_quantile(a); }
MONTEGRAD_REAL_OP bool less(R a, R b) { return a < b; }
MONTEGRAD_REAL_OP bool less_equal(R a, R b) { return a <= b; }
MONTEGRAD_REAL_OP bool equal(R a, R b) { return a == b; }
// Both arms of a select run, so every operation is defined for every input. The tracer adds the checks.
MONTEGRAD_REAL_OP int to_int(R a) { return ::fabs(a) < R(0x1p31) ? static_cast<int>(a) : 0; }

#undef MONTEGRAD_REAL_OP

MONTEGRAD_INLINE int to_real(int a) { return a; }  // the assignment converts
MONTEGRAD_INLINE int int_add(int a, int b) { return static_cast<int>(static_cast<u32>(a) + static_cast<u32>(b)); }
MONTEGRAD_INLINE int int_sub(int a, int b) { return static_cast<int>(static_cast<u32>(a) - static_cast<u32>(b)); }
MONTEGRAD_INLINE int int_mul(int a, int b) { return static_cast<int>(static_cast<u32>(a) * static_cast<u32>(b)); }
MONTEGRAD_INLINE int int_div(int a, int b) { return b == 0 || b == -1 ? int_mul(a, b) : a / b; }
MONTEGRAD_INLINE int int_mod(int a, int b) { return b == 0 || b == -1 ? 0 : a % b; }
MONTEGRAD_INLINE int int_and(int a, int b) { return a & b; }
MONTEGRAD_INLINE int int_min(int a, int b) { return a < b ? a : b; }
MONTEGRAD_INLINE int int_max(int a, int b) { return a > b ? a : b; }
/// Where the permutation of 0 to n - 1 that `key` picks sends k. Each round permutes all the numbers of as many bits,
/// and going on until one is below n leaves a permutation of those.
MONTEGRAD_INLINE int shuffle(int k, int n, int key) {
  if (k < 0 || k >= n) return 0;
  u32 mask = static_cast<u32>(n - 1);
  MONTEGRAD_UNROLL
  for (int by = 1; by < 32; by *= 2) mask |= mask >> by;
  const int shift = mask < 1U << 4 ? 1 : mask < 1U << 8 ? 3 : mask < 1U << 16 ? 5 : 10;
  const auto count = static_cast<u32>(n);
  auto x = static_cast<u32>(k);
  do {
    auto state = static_cast<u32>(key);
    MONTEGRAD_UNROLL
    for (int round = 0; round < 4; ++round) {
      state = (state ^ state >> 15) * 0x2c1b3c6dU + 0x9e3779b9U;
      x = (x + (state >> 13)) * (state >> 4 | 1U) & mask;
      x ^= x >> shift;
    }
  } while (x >= count);
  return static_cast<int>(x);
}
MONTEGRAD_INLINE bool int_less(int a, int b) { return a < b; }
MONTEGRAD_INLINE bool int_equal(int a, int b) { return a == b; }
MONTEGRAD_INLINE bool both(bool a, bool b) { return a && b; }
MONTEGRAD_INLINE bool either(bool a, bool b) { return a || b; }
MONTEGRAD_INLINE bool invert(bool a) { return !a; }

/// A function, as an array.
template <class Read>
struct Entries {
  MONTEGRAD_INLINE explicit Entries(Read reader) : read(reader) {}
  MONTEGRAD_INLINE auto operator[](int k) const { return read(k); }
  Read read;
};

/// How many of the `n` ascending entries are at most `x`. The steps depend on `n` alone, so lanes never diverge.
template <class Array, class R>
MONTEGRAD_INLINE int search(Array entries, int n, R x) {
  int first = 0;
  for (int left = n + 1; left > 1; left -= left / 2) first += entries[first + left / 2 - 1] <= x ? left / 2 : 0;
  return first;
}

}  // namespace montegrad::kernels::ops
