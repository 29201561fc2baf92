// From Philox words to uniforms and normals. Only correctly rounded operations appear, so that every back end
// gets the same bits; cuRAND's own normals use hardware approximations that no CPU can match.
//
// Noise is addressed in quads of four values. A quad takes one Philox block in float32 and two in float64.
// The Philox key is the seed, and its counter is (stream, block): a stream is a sample, or four samples that
// share quads, and a block belongs to one draw at one step.
#pragma once

#include "kernels/slice.hpp"

namespace montegrad::kernels {

struct Words {
  u32 word[4];
};

template <class R>
struct Quad {
  R value[4];
};

/// What the four values of a quad are spread over. The last is like `elements`, but a whole batch shares them.
enum class Packing : unsigned char { samples, steps, elements, batches };

/// Under Packing::samples, samples s, s + 32, s + 64 and s + 96 share a stream: one GPU thread runs all four.
constexpr int quad_span = 128;
MONTEGRAD_INLINE u64 shared_stream(u64 sample) { return (sample / quad_span) * 32 + sample % 32; }
MONTEGRAD_INLINE int place_in_quad(u64 sample) { return static_cast<int>(sample / 32 % 4); }

MONTEGRAD_INLINE u64 stream_of(Packing packing, const Slice& slice, u64 sample) {
  if (packing == Packing::batches) return slice.cost_columns > 0 ? 0 : sample >> slice.batch_bits;
  return packing == Packing::samples ? shared_stream(sample) : sample;
}

constexpr u32 philox_multiplier[2] = {0xD2511F53U, 0xCD9E8D57U};
constexpr u32 philox_key_step[2] = {0x9E3779B9U, 0xBB67AE85U};
constexpr int philox_rounds = 10;

template <class R>
struct BoxMuller;

template <>
struct BoxMuller<float> {
  static constexpr u32 sqrt_half_bits = 0x3f3504f3U;
  static constexpr u32 exponent_mask = 0xff800000U;
  static constexpr float minus_two_ln2_per_exponent_bit = -0x1.62e43p-23F;
  /// -2 log(1 + m) / m, for 1 + m between sqrt(1/2) and sqrt(2).
  static constexpr Polynomial<float, 9> log() {
    return {{-0x1.5d8646p-3F, 0x1.243c02p-2F, -0x1.32bcb8p-2F, 0x1.53846ep-2F, -0x1.98b290p-2F, 0x1.00038cp-1F,
             -0x1.555796p-1F, 0x1.fffffep-1F, -2.0F}};
  }
  /// sin(pi t) / t and cos(pi t), in t * t, for |t| up to 1/2.
  static constexpr Polynomial<float, 5> sin() {
    return {{0x1.3e1420p-4F, -0x1.32531ep-1F, 0x1.4668f0p+1F, -0x1.4abbc4p+2F, 0x1.921fb6p+1F}};
  }
  static constexpr Polynomial<float, 5> cos() {
    return {{0x1.c1e8dcp-3F, -0x1.54f5a0p+0F, 0x1.03bd00p+2F, -0x1.3bd3a6p+2F, 0x1.fffffep-1F}};
  }
};

template <>
struct BoxMuller<double> {
  static constexpr u64 sqrt_half_bits = 0x3fe6a09e667f3bcdULL;
  static constexpr u64 exponent_mask = 0xfff0000000000000ULL;
  static constexpr double minus_two_ln2 = -1.3862943611198906;
  /// -2 log(x) / s in s * s, where s = (x - 1) / (x + 1).
  static constexpr Polynomial<double, 10> log() {
    Polynomial<double, 10> p{};
    for (int k = 0; k < 10; ++k) p.coefficient[9 - k] = -4.0 / (2 * k + 1);
    return p;
  }
  static constexpr Polynomial<double, 11> sin() { return taylor(1); }
  static constexpr Polynomial<double, 11> cos() { return taylor(0); }

 private:
  static constexpr Polynomial<double, 11> taylor(int first_power) {
    constexpr double pi = 3.141592653589793;
    Polynomial<double, 11> p{};
    double term = first_power == 1 ? pi : 1.0;
    for (int k = 0, power = first_power; k < 11; ++k, power += 2) {
      p.coefficient[10 - k] = term;
      term *= -pi * pi / ((power + 1) * (power + 2));
    }
    return p;
  }
};

constexpr float largest_float_below_one = 0x1.fffffep-1F;
constexpr u64 double_one_bits = 0x3ff0000000000000ULL;

/// In (0, 1], with 31 bits of resolution near 0.
MONTEGRAD_INLINE float half_open_unit(u32 bits) {
  return ::fma(static_cast<float>(static_cast<int>(bits >> 1)), 0x1p-31F, 0x1p-32F);
}

/// Strictly inside (0, 1), so log(u) and log(1 - u) are both finite.
MONTEGRAD_INLINE float open_unit(u32 bits) {
  const float u = half_open_unit(bits);
  return u < largest_float_below_one ? u : largest_float_below_one;
}
MONTEGRAD_INLINE double open_unit(u64 bits) { return bit_cast<double>((bits >> 12) | double_one_bits) - (1 - 0x1p-53); }

/// Two normals. The top bit of `angle` picks the half plane, and the rest the angle inside it.
MONTEGRAD_INLINE void box_muller(u32 radius, u32 angle, float& a, float& b) {
  using C = BoxMuller<float>;
  const u32 u = bit_cast<u32>(half_open_unit(radius));
  const u32 exponent = (u - C::sqrt_half_bits) & C::exponent_mask;
  const float m = bit_cast<float>(u - exponent) - 1;
  const float length = ::sqrt(::fma(static_cast<float>(static_cast<int>(exponent)), C::minus_two_ln2_per_exponent_bit,
                                    m * horner(C::log(), m)));
  const float r = bit_cast<float>(bit_cast<u32>(length) ^ (angle & 0x80000000U));
  const float t = ::fma(static_cast<float>(static_cast<int>(angle << 1)), 0x1p-32F, 0x1p-32F);
  a = r * (t * horner(C::sin(), t * t));
  b = r * horner(C::cos(), t * t);
}

MONTEGRAD_INLINE void box_muller(u64 radius, u64 angle, double& a, double& b) {
  using C = BoxMuller<double>;
  const u64 u = bit_cast<u64>(open_unit(radius));
  const u64 exponent = (u - C::sqrt_half_bits) & C::exponent_mask;
  const double x = bit_cast<double>(u - exponent);
  const double s = (x - 1) / (x + 1);
  const double power = static_cast<int>(static_cast<long long>(exponent) >> 52);
  const double length = ::sqrt(::fma(power, C::minus_two_ln2, s * horner(C::log(), s * s)));
  const double r = bit_cast<double>(bit_cast<u64>(length) ^ (angle & 0x8000000000000000ULL));
  const double t = open_unit(angle << 1) - 0.5;
  a = r * (t * horner(C::sin(), t * t));
  b = r * horner(C::cos(), t * t);
}

template <bool Normal, class Bits, class R>
MONTEGRAD_INLINE void convert_pair(Bits x, Bits y, R& a, R& b) {
  if constexpr (Normal) {
    box_muller(x, y, a, b);
  } else {
    a = open_unit(x);
    b = open_unit(y);
  }
}

/// `philox(seed, stream, block)` gives the Words of one block.
template <class R, bool Normal, class Philox>
MONTEGRAD_INLINE Quad<R> make_quad(Philox philox, u64 seed, u64 stream, u64 address) {
  Quad<R> quad{};
  if constexpr (sizeof(R) == 4) {
    const Words w = philox(seed, stream, address);
    convert_pair<Normal>(w.word[0], w.word[1], quad.value[0], quad.value[1]);
    convert_pair<Normal>(w.word[2], w.word[3], quad.value[2], quad.value[3]);
  } else {
    MONTEGRAD_UNROLL
    for (int first = 0; first < 4; first += 2) {
      const Words w = philox(seed, stream, 2 * address + first / 2);
      convert_pair<Normal>(u64{w.word[1]} << 32 | w.word[0], u64{w.word[3]} << 32 | w.word[2], quad.value[first],
                           quad.value[first + 1]);
    }
  }
  return quad;
}

}  // namespace montegrad::kernels
