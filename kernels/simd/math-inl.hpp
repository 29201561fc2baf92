// Vector math for every input, NaN and infinities included, to within a few units in the last place. Highway's own
// functions hold only on limited ranges, and cannot share work between two results. No lane's result depends on
// its neighbours.
#if defined(MONTEGRAD_SIMD_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MONTEGRAD_SIMD_MATH_INL
#undef MONTEGRAD_SIMD_MATH_INL
#else
#define MONTEGRAD_SIMD_MATH_INL
#endif

#include <limits>
#include <numbers>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {

template <class T>
struct Math {
  using V = Vec<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr bool single = sizeof(T) == 4;
  static constexpr int mantissa_bits = Limits::digits - 1;
  static constexpr Tag<T> d{};
  static constexpr hn::RebindToUnsigned<Tag<T>> du{};
  /// Adding this rounds to an integer, and leaves that integer in the low bits.
  static constexpr T rounder = single ? 0x1.8p23 : 0x1.8p52;
  /// exp is a normal number up to here, either way.
  static constexpr T exp_limit = single ? 87 : 708;

  static constexpr double ln2_high = static_cast<T>(std::numbers::ln2);
  static constexpr double ln2_low = single ? std::numbers::ln2 - ln2_high : 2.3190468138462996e-17;

  static HWY_INLINE V all(double x) { return hn::Set(d, static_cast<T>(x)); }

  /// The terms x^first / first!, x^(first + step) / (first + step)!, ... with the power of x left out.
  template <int N>
  static constexpr Polynomial<T, N> taylor(int first, int step, double sign) {
    Polynomial<T, N> p{};
    double term = 1;
    for (int power = 1, k = 0; k < N; ++power) {
      term /= power;
      if (power != first + k * step) continue;
      p.coefficient[N - 1 - k++] = static_cast<T>(term);
      term *= sign;
    }
    return p;
  }

  /// The terms of 2 atanh(s) / s, in s * s, from `first` on.
  template <int N>
  static constexpr Polynomial<T, N> atanh_series(int first = 0) {
    Polynomial<T, N> p{};
    for (int k = 0; k < N; ++k) p.coefficient[N - 1 - k] = static_cast<T>(2.0 / (2 * (first + k) + 1));
    return p;
  }

  /// In float32, a Chebyshev fit to the same function, which needs fewer terms.
  static constexpr auto fitted_or(auto fitted, auto series) {
    if constexpr (single) {
      return fitted;
    } else {
      return series;
    }
  }

  /// exp(x) = 2^n * (1 + fraction), where `shifted` is n + rounder.
  struct Split {
    V shifted, fraction;
  };
  static HWY_INLINE Split split_exp(V x) {
    const V shifted = hn::MulAdd(x, all(std::numbers::log2e), all(rounder));
    const V n = shifted - all(rounder);
    const V r = hn::NegMulAdd(n, all(ln2_low), hn::NegMulAdd(n, all(ln2_high), x));
    constexpr auto series = fitted_or(
        Polynomial<float, 5>{{0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F}}, taylor<12>(2, 1, 1));
    return {shifted, hn::MulAdd(horner(d, series, r), r * r, r)};
  }
  static HWY_INLINE V power_of_two(V shifted) {
    return hn::BitCast(d, hn::ShiftLeft<mantissa_bits>(hn::BitCast(du, shifted)) + hn::BitCast(du, all(1)));
  }
  static HWY_INLINE V clamp(V x, double low, double high) {
    return hn::IfThenElse(x < all(low), all(low), hn::IfThenElse(x > all(high), all(high), x));
  }
  static HWY_INLINE V exp_in_range(V x) {
    const Split s = split_exp(x);
    const V scale = power_of_two(s.shifted);
    return hn::MulAdd(s.fraction, scale, scale);
  }

  /// exp(-|x|), with 0 for a subnormal.
  static HWY_INLINE V decay(V x) {
    const V exponent = hn::Or(x, hn::SignBit(d));
    return hn::IfThenZeroElse(exponent < all(-exp_limit), exp_in_range(exponent));
  }

  static HWY_NOINLINE V exp(V x) {
    // Scaling in two halves reaches the subnormals and infinity.
    const Split s = split_exp(clamp(x, -1.25 * exp_limit, 1.25 * exp_limit));
    const V n = s.shifted - all(rounder);
    const V half = hn::MulAdd(n, all(0.5), all(rounder));
    return (s.fraction + all(1)) * power_of_two(half) * power_of_two(n - (half - all(rounder)) + all(rounder));
  }

  static HWY_INLINE V expm1_in_range(V x) {
    const Split s = split_exp(x);
    const V scale = power_of_two(s.shifted);
    return hn::MulAdd(s.fraction, scale, scale - all(1));
  }
  static HWY_INLINE V expm1(V x) {
    const V usual = expm1_in_range(clamp(x, -exp_limit, exp_limit));
    const auto large = x > all(exp_limit);
    return hn::AllFalse(d, large) ? usual : hn::IfThenElse(large, exp(x), usual);
  }

  static HWY_INLINE V tanh(V x) {
    const V size = hn::Abs(x);
    const V t = expm1_in_range(hn::IfThenElse(size > all(20), all(40), size + size));
    return hn::CopySignToAbs(t / (t + all(2)), x);
  }

  /// Of x / 2^shift, where x is positive, finite and not subnormal.
  static HWY_INLINE V log_of_normal(V x, V shift) {
    const auto bits = [](V v) HWY_ATTR { return hn::BitCast(du, v); };
    // x = 2^n (1 + m), where 1 + m is between sqrt(1/2) and sqrt(2).
    const auto least = bits(all(std::numbers::sqrt2 / 2));
    const auto moved = bits(x) + (bits(all(1)) - least);
    const V m = hn::BitCast(d, hn::AndNot(bits(all(-Limits::infinity())), moved) + least) - all(1);
    const V n = hn::BitCast(d, hn::ShiftRight<mantissa_bits>(moved) + bits(all(rounder))) -
                (all(rounder + Limits::max_exponent - 1) + shift);
    V rest;  // log(1 + m) - m
    if constexpr (single) {
      constexpr Polynomial<float, 8> fit{{0.0873483643F, -0.143075183F, 0.149179742F, -0.165705085F, 0.199620724F,
                                          -0.250017554F, 0.333339512F, -0.499999911F}};
      rest = m * m * horner(d, fit, m);
    } else {
      const V s = m / (m + all(2));
      rest = s * (horner(d, atanh_series<10>(1), s * s) * (s * s) - m);
    }
    return hn::MulAdd(n, all(ln2_high), hn::MulAdd(n, all(ln2_low), rest) + m);
  }

  static HWY_INLINE V log(V x) {
    const auto is_small = x < all(Limits::min());
    const V usual = log_of_normal(hn::IfThenElse(is_small, x * all(0x1p64), x), hn::IfThenElseZero(is_small, all(64)));
    const auto is_usual = hn::And(x > all(0), x < all(Limits::infinity()));
    const V edge = hn::IfThenElse(x < all(0), hn::NaN(d), hn::IfThenElse(x == all(0), all(-Limits::infinity()), x));
    return hn::IfThenElse(is_usual, usual, edge);
  }

  /// The quotient puts back what rounding 1 + x lost.
  static HWY_INLINE V log1p(V x) {
    const V y = x + all(1);
    return hn::IfThenElse(hn::Or(y == all(1), x == all(Limits::infinity())), x, log(y) * (x / (y - all(1))));
  }

  struct Pair {
    V first, second;
  };

  static HWY_INLINE Pair softplus_sigmoid(V x) { return softplus_sigmoid(x, decay(x)); }
  static HWY_INLINE Pair softplus_sigmoid(V x, V e) {
    const V one_more = e + all(1);
    const V two_more = e + all(2);
    const V inverse = all(1) / (one_more * two_more);
    // log(1 + e) = 2 atanh(s), where s = e / (2 + e) is at most 1/3.
    constexpr auto series = fitted_or(
        Polynomial<float, 5>{{0.281577784F, 0.279651577F, 0.400245952F, 0.666663216F, 2.0F}}, atanh_series<16>());
    const V s = e * one_more * inverse;
    const auto positive = x > all(0);
    return {hn::MulAdd(s, horner(d, series, s * s), hn::IfThenElseZero(positive, x)),
            hn::IfThenElse(positive, all(1), e) * (two_more * inverse)};
  }

  static HWY_INLINE V sigmoid(V x) {
    const V e = decay(x);
    return hn::IfThenElse(x > all(0), all(1), e) / (e + all(1));
  }

  static constexpr T reduction_limit = single ? 1e5 : 1e12;

  static HWY_INLINE Pair sin_cos_in_range(V x) {
    constexpr double high = static_cast<T>(std::numbers::pi / 2);
    constexpr double middle = single ? static_cast<T>(std::numbers::pi / 2 - high) : 6.123233995736766e-17;
    constexpr double low = single ? std::numbers::pi / 2 - high - middle : -1.4973849048591698e-33;
    const V shifted = hn::MulAdd(x, all(2 / std::numbers::pi), all(rounder));
    const V n = shifted - all(rounder);
    const V r = hn::NegMulAdd(n, all(low), hn::NegMulAdd(n, all(middle), hn::NegMulAdd(n, all(high), x)));
    const V r2 = r * r;
    constexpr auto sin_series =
        fitted_or(Polynomial<float, 3>{{0.000195878909F, -0.00833274827F, 0.166666647F}}, taylor<8>(3, 2, -1));
    constexpr auto cos_series = taylor<single ? 4 : 8>(2, 2, -1);
    const V s = hn::NegMulAdd(horner(d, sin_series, r2), r2 * r, r);
    const V c = hn::NegMulAdd(horner(d, cos_series, r2), r2, all(1));

    constexpr int top_bit = 8 * sizeof(T) - 1;
    const V odd = hn::BitCast(d, hn::ShiftLeft<top_bit>(hn::BitCast(du, shifted)));
    const V far_half = hn::And(hn::BitCast(d, hn::ShiftLeft<top_bit - 1>(hn::BitCast(du, shifted))), hn::SignBit(d));
    const V sin = hn::Xor(hn::IfNegativeThenElse(odd, c, s), far_half);
    const V cos = hn::Xor(hn::IfNegativeThenElse(odd, s, c), hn::Xor(far_half, odd));
    return {sin, cos};
  }
  static HWY_NOINLINE V sin(V x) { return patched(x, sin_cos_in_range(x).first, ops::sin<T>); }
  static HWY_NOINLINE V cos(V x) { return patched(x, sin_cos_in_range(x).second, ops::cos<T>); }

  /// For x >= 0 it is exp(-x^2) P(t) / (x + k), where t = (x - k) / (x + k) and P is a Chebyshev fit.
  static HWY_INLINE V erfc(V x) {
    constexpr double k = single ? 2 : 4, vanishes = single ? 10.125 : 27.25;
    constexpr auto fit = fitted_or(
        Polynomial<float, 11>{{6.73049058e-5F, 4.56321511e-5F, -5.87706004e-4F, -8.28975242e-4F, 0.00305958398F,
                               0.0064741092F, -0.021504993F, -0.0364414516F, 0.279471707F, -0.687160713F, 1.02158271F}},
        Polynomial<double, 24>{
            {4.8054361238001868e-10, 2.2681123161281885e-9,  -9.1588314260552925e-10, -1.9098527570864876e-8,
             1.6999320255878014e-9,  1.2867215146802264e-7,  -7.5688536880318648e-8,  -8.4942154844491609e-7,
             1.4240059955447907e-6,  4.6958644741193653e-6,  -1.8860729646756052e-5,  -3.6355961487298793e-6,
             1.7681276235889216e-4,  -4.5505260369331699e-4, -2.8095885446004141e-4,  0.0061120556463018738,
             -0.026370053341540189,  0.076381514909938662,   -0.1740109372398645,     0.33085158787799086,
             -0.54085383131323685,   0.77320870226523737,    -0.97654872908088198,    1.0959956610004911}});
    const V size = clamp(hn::Abs(x), 0, vanishes);
    const V inverse = all(1) / (size + all(k));
    const V scaled = horner(d, fit, (size - all(k)) * inverse) * inverse;
    // The square's own rounding would grow with it. Two halves reach the subnormals, which are slow, so a result
    // that would vanish is not computed.
    const V square = size * size;
    const V half = hn::IfThenZeroElse(size == all(vanishes), exp_in_range(square * all(-0.5)));
    const V tail = hn::NegMulAdd(hn::MulSub(size, size, square), scaled, scaled) * half * half;
    return hn::IfThenElse(x < all(0), all(2) - tail, tail);
  }

  static HWY_INLINE V erf(V x) {
    constexpr auto series = [] {
      constexpr int terms = single ? 9 : 17;
      Polynomial<T, terms> p{};
      double term = 2 * std::numbers::inv_sqrtpi;
      for (int n = 0; n < terms; term /= -++n) p.coefficient[terms - 1 - n] = static_cast<T>(term / (2 * n + 1));
      return p;
    }();
    const V size = hn::Abs(x);
    return hn::IfThenElse(size < all(0.8), x * horner(d, series, x * x), hn::CopySign(all(1) - erfc(size), x));
  }

  static HWY_INLINE V normal_quantile(V p) {
    using C = NormalQuantile<T>;
    const V q = p - all(0.5);
    const V central = q * ratio(C::central(), hn::NegMulAdd(q, q, all(C::central_shift)));
    const auto is_central = hn::Abs(q) <= all(C::central_width);
    if (hn::AllTrue(d, is_central)) return central;
    const V r = hn::Sqrt(hn::Neg(log(hn::IfThenElse(q < all(0), p, all(1) - p))));
    V tail = ratio(C::tail(), r - all(C::tail_shift));
    if (const auto is_far = r > all(C::far_shift); HWY_UNLIKELY(!hn::AllFalse(d, is_far))) {
      const V far = hn::IfThenElse(r == all(Limits::infinity()), r, ratio(C::far(), r - all(C::far_shift)));
      tail = hn::IfThenElse(is_far, far, tail);
    }
    return hn::IfThenElse(is_central, central, hn::CopySign(tail, q));
  }

 private:
  static HWY_INLINE V ratio(const typename NormalQuantile<T>::Ratio& f, V x) {
    return horner(d, f.numerator, x) / horner(d, f.denominator, x);
  }

  static HWY_NOINLINE V patched(V x, V result, T (*exact)(T)) {
    T in[lanes_of<T>];
    T out[lanes_of<T>];
    hn::StoreU(x, d, in);
    hn::StoreU(result, d, out);
    for (Size i = 0; i < lanes_of<T>; ++i) {
      if (ops::abs(in[i]) > reduction_limit) out[i] = exact(in[i]);
    }
    return hn::LoadU(d, out);
  }
};

}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
