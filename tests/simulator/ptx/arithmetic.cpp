// What each lane-by-lane instruction computes.
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "tests/simulator/ptx/opcode.hpp"

namespace ptxsim {
namespace {

template <class T>
constexpr u32 bits = 8 * sizeof(T);
template <class T>
using Wide = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
                                std::conditional_t<std::is_signed_v<T>, std::int64_t, u64>>;

template <class T>
T from_bits(u64 x) {
  if constexpr (std::is_same_v<T, float>) return std::bit_cast<float>(static_cast<u32>(x));
  if constexpr (std::is_same_v<T, double>) return std::bit_cast<double>(x);
  if constexpr (std::is_integral_v<T>) return static_cast<T>(x);
}

template <class T>
u64 to_bits(T x) {
  if constexpr (std::is_same_v<T, float>)
    return std::isnan(x) ? 0x7fffffff : std::bit_cast<u32>(x);  // a GPU's only NaN
  if constexpr (std::is_same_v<T, double>) return std::bit_cast<u64>(x);
  return static_cast<u64>(x);
}

template <class F, class... In, std::size_t... k>
void apply(u64* out, const u64* const* in, std::index_sequence<k...> /*inputs*/) {
  const u64* const from[] = {in[k]...};
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int lane = 0; lane < warp_size; ++lane) out[lane] = to_bits(F{}(from_bits<In>(from[k][lane])...));
}

template <class... In, class F>
Lanewise lanewise(F /*function*/) {
  return [](u64* out, const u64* const* in) { apply<F, In...>(out, in, std::index_sequence_for<In...>{}); };
}

/// Calls `f` with a zero of the C++ type that stands for `type`.
template <class F>
Lanewise with_type(Type type, F f) {
  if (type.kind == 'f') return type.bytes == 4 ? f(float{}) : f(double{});
  const bool is_signed = type.kind == 's';
  switch (type.bytes) {
    case 1: return is_signed ? f(std::int8_t{}) : f(u8{});
    case 2: return is_signed ? f(std::int16_t{}) : f(u16{});
    case 4: return is_signed ? f(std::int32_t{}) : f(u32{});
    default: return is_signed ? f(std::int64_t{}) : f(u64{});
  }
}

template <class T>
Lanewise comparison(Opcode& op) {
  if (op.take("eq")) return lanewise<T, T>([](T a, T b) { return a == b; });
  if (op.take("ne")) return lanewise<T, T>([](T a, T b) { return (a < b) | (a > b); });
  if (op.take("lt") || op.take("lo")) return lanewise<T, T>([](T a, T b) { return a < b; });
  if (op.take("le") || op.take("ls")) return lanewise<T, T>([](T a, T b) { return a <= b; });
  if (op.take("gt") || op.take("hi")) return lanewise<T, T>([](T a, T b) { return a > b; });
  if (op.take("ge") || op.take("hs")) return lanewise<T, T>([](T a, T b) { return a >= b; });
  if constexpr (std::is_floating_point_v<T>) {
    if (op.take("equ")) return lanewise<T, T>([](T a, T b) { return !((a < b) | (a > b)); });
    if (op.take("neu")) return lanewise<T, T>([](T a, T b) { return a != b; });
    if (op.take("ltu")) return lanewise<T, T>([](T a, T b) { return !(a >= b); });
    if (op.take("leu")) return lanewise<T, T>([](T a, T b) { return !(a > b); });
    if (op.take("gtu")) return lanewise<T, T>([](T a, T b) { return !(a <= b); });
    if (op.take("geu")) return lanewise<T, T>([](T a, T b) { return !(a < b); });
    if (op.take("num")) return lanewise<T, T>([](T a, T b) { return !std::isunordered(a, b); });
    if (op.take("nan")) return lanewise<T, T>([](T a, T b) { return std::isunordered(a, b); });
  }
  return nullptr;
}

template <class T>
T flushed(T x) {
  return std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T(0), x) : x;
}

/// The hardware's first guess at a double reads and writes only the upper word.
double upper_word(double x) { return std::bit_cast<double>(std::bit_cast<u64>(flushed(x)) >> 32 << 32); }

/// Hardware's approximations are not published. So that no test relies on their last bit, it is made wrong at random.
template <class T>
T rough(T exact) {
  int exponent = 0;
  if (!std::isnormal(exact) || std::abs(std::frexp(exact, &exponent)) == 0.5) return exact;
  const u64 word = to_bits(exact);
  return from_bits<T>(word + (word * 0x9e3779b97f4a7c15 >> 32) % 3 - 1);
}

template <class T>
Lanewise approximation(Opcode& op) {
  const std::string& name = op.name;
  if (sizeof(T) == 8 && op.take("ftz")) {
    if (name == "rcp") return lanewise<double>([](double a) { return upper_word(1 / upper_word(a)); });
    if (name == "rsqrt") return lanewise<double>([](double a) { return upper_word(1 / std::sqrt(upper_word(a))); });
    return nullptr;
  }
  if (name == "div")
    return lanewise<T, T>([](T a, T b) { return rough(std::abs(b) > T(0x1p126) ? a * (0 / b) : a / b); });
  if (name == "rcp") return lanewise<T>([](T a) { return rough(1 / a); });
  if (name == "sqrt") return lanewise<T>([](T a) { return rough(std::sqrt(a)); });
  if (name == "rsqrt") return lanewise<T>([](T a) { return rough(T(1 / std::sqrt(double{a}))); });
  if (name == "ex2") return lanewise<T>([](T a) { return rough(std::exp2(a)); });
  if (name == "lg2") return lanewise<T>([](T a) { return rough(std::log2(a)); });
  if (name == "sin") return lanewise<T>([](T a) { return rough(std::sin(a)); });
  if (name == "cos") return lanewise<T>([](T a) { return rough(std::cos(a)); });
  if (name == "tanh") return lanewise<T>([](T a) { return rough(std::tanh(a)); });
  return nullptr;
}

template <class T>
Lanewise floating(Opcode& op) {
  const std::string& name = op.name;
  if (op.take("approx")) return approximation<T>(op);
  if (name == "add") return lanewise<T, T>([](T a, T b) { return a + b; });
  if (name == "sub") return lanewise<T, T>([](T a, T b) { return a - b; });
  if (name == "mul") return lanewise<T, T>([](T a, T b) { return a * b; });
  if (name == "div") return op.take("full"), lanewise<T, T>([](T a, T b) { return a / b; });
  if (name == "fma" || name == "mad") return lanewise<T, T, T>([](T a, T b, T c) { return std::fma(a, b, c); });
  if (name == "rcp") return lanewise<T>([](T a) { return 1 / a; });
  if (name == "sqrt") return lanewise<T>([](T a) { return std::sqrt(a); });
  if (name == "abs") return lanewise<T>([](T a) { return std::abs(a); });
  if (name == "neg") return lanewise<T>([](T a) { return -a; });
  if (name == "copysign") return lanewise<T, T>([](T a, T b) { return std::copysign(b, a); });
  // These ignore a NaN, and put -0 below +0.
  if (name == "min")
    return lanewise<T, T>([](T a, T b) { return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b; });
  if (name == "max")
    return lanewise<T, T>([](T a, T b) { return std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b; });
  if (name == "testp" && op.take("finite")) return lanewise<T>([](T a) { return std::isfinite(a); });
  if (name == "testp" && op.take("infinite")) return lanewise<T>([](T a) { return std::isinf(a); });
  if (name == "testp" && op.take("notanumber")) return lanewise<T>([](T a) { return std::isnan(a); });
  return nullptr;
}

template <class T>
T extract_field(T a, u8 start, u8 length) {
  if (length == 0) return 0;
  const u32 from = std::min<u32>(start, bits<T> - 1), end = std::min<u32>(start + length, bits<T>);
  if (!std::is_signed_v<T> && start >= bits<T>) return 0;
  return T(a << (bits<T> - end)) >> (bits<T> - end + from);
}

template <class T>
T insert_field(T a, T b, u8 start, u8 length) {
  if (start >= bits<T>) return b;
  const T field = (length >= bits<T> ? ~T(0) : (T(1) << length) - 1) << start;
  return (b & ~field) | (a << start & field);
}

u32 permute_bytes(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (int k = 0; k < 4; ++k, selectors >>= 4) {
    const u8 byte = (u64{b} << 32 | a) >> 8 * (selectors & 7);
    result |= static_cast<u32>((selectors & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * k;
  }
  return result;
}

/// The fields of `a`, each times a byte of `b`, and then plus `c`.
template <class A, class B, int fields>
u32 dot_of_fields(A a, B b, u32 c) {
  constexpr int width = 32 / fields;
  for (int k = 0; k < fields; ++k) c += extract_field(a, k * width, width) * extract_field(b, k * 8, 8);
  return c;
}

template <class A, class B>
Lanewise dot_product(Opcode& op) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B> && sizeof(A) == 4 && sizeof(B) == 4) {
    if (op.name == "dp4a") return lanewise<A, B, u32>([](A a, B b, u32 c) { return dot_of_fields<A, B, 4>(a, b, c); });
    if (op.take("lo")) return lanewise<A, B, u32>([](A a, B b, u32 c) { return dot_of_fields<A, B, 2>(a, b, c); });
    if (op.take("hi"))
      return lanewise<A, B, u32>([](A a, B b, u32 c) { return dot_of_fields<A, B, 2>(a, b >> 16, c); });
  }
  return nullptr;
}

template <class T>
Lanewise bitwise(Opcode& op) {
  using U = std::make_unsigned_t<T>;
  const std::string& name = op.name;
  if (name == "shl") return lanewise<T, u32>([](T a, u32 n) { return n < bits<T> ? T(a << n) : T(0); });
  if (name == "shr")
    return lanewise<T, u32>([](T a, u32 n) { return n < bits<T> ? T(a >> n) : T(a >> (bits<T> - 1) >> 1); });
  if (name == "popc") return lanewise<U>([](U a) { return std::popcount(a); });
  if (name == "clz") return lanewise<U>([](U a) { return std::countl_zero(a); });
  if (name == "bfind" && !std::is_signed_v<T>) {
    return op.take("shiftamt") ? lanewise<U>([](U a) { return a == 0 ? -1 : std::countl_zero(a); })
                               : lanewise<U>([](U a) { return static_cast<int>(std::bit_width(a)) - 1; });
  }
  if (name == "brev") {
    return lanewise<U>([](U a) {
      U reversed = 0;
      for (u32 k = 0; k < bits<T>; ++k) reversed = reversed << 1 | (a >> k & 1);
      return reversed;
    });
  }
  if (name == "bfe") return lanewise<T, u8, u8>([](T a, u8 at, u8 n) { return extract_field(a, at, n); });
  if (name == "bfi") return lanewise<U, U, u8, u8>([](U a, U b, u8 at, u8 n) { return insert_field(a, b, at, n); });
  return nullptr;
}

template <class T>
Lanewise integer(Opcode& op) {
  using W = Wide<T>;
  const std::string& name = op.name;
  if (name == "add") return lanewise<T, T>([](T a, T b) { return T(a + b); });
  if (name == "sub") return lanewise<T, T>([](T a, T b) { return T(a - b); });
  if (name == "mul" && op.take("lo")) return lanewise<T, T>([](T a, T b) { return T(a * b); });
  if (name == "mul" && op.take("hi")) return lanewise<T, T>([](T a, T b) { return T(W(a) * b >> bits<T>); });
  if (name == "mul" && op.take("wide")) return lanewise<T, T>([](T a, T b) { return W(a) * b; });
  if (name == "mad" && op.take("lo")) return lanewise<T, T, T>([](T a, T b, T c) { return T(a * b + c); });
  if (name == "mad" && op.take("wide")) return lanewise<T, T, u64>([](T a, T b, u64 c) { return W(a) * b + c; });
  // Dividing by zero gives an unspecified value, and no trap.
  if (name == "div") return lanewise<T, T>([](T a, T b) { return b == 0 ? T(-1) : T(W(a) / b); });
  if (name == "rem") return lanewise<T, T>([](T a, T b) { return b == 0 ? T(-1) : T(W(a) % b); });
  if (name == "abs") return lanewise<T>([](T a) { return a > 0 ? a : T(-a); });
  if (name == "neg") return lanewise<T>([](T a) { return T(-a); });
  if (name == "min") return lanewise<T, T>([](T a, T b) { return a < b ? a : b; });
  if (name == "max") return lanewise<T, T>([](T a, T b) { return a > b ? a : b; });
  return bitwise<T>(op);
}

/// Those whose type does not matter. A predicate is its register's lowest bit.
Lanewise untyped(Opcode& op) {
  const std::string& name = op.name;
  if (name == "mov") return lanewise<u64>([](u64 a) { return a; });
  if (name == "selp") return lanewise<u64, u64, u64>([](u64 a, u64 b, u64 p) { return (p & 1) != 0 ? a : b; });
  if (name == "and") return lanewise<u64, u64>([](u64 a, u64 b) { return a & b; });
  if (name == "or") return lanewise<u64, u64>([](u64 a, u64 b) { return a | b; });
  if (name == "xor") return lanewise<u64, u64>([](u64 a, u64 b) { return a ^ b; });
  if (name == "not") return lanewise<u64>([](u64 a) { return ~a; });
  if (name == "prmt") return lanewise<u32, u32, u32>([](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
  if (name == "shf" && op.take("wrap")) {
    if (op.take("l")) return lanewise<u32, u64, u32>([](u32 a, u64 b, u32 n) { return (b << 32 | a) << n % 32 >> 32; });
    if (op.take("r")) return lanewise<u32, u64, u32>([](u32 a, u64 b, u32 n) { return (b << 32 | a) >> n % 32; });
  }
  return nullptr;
}

template <class To, class From>
To saturated(From x) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(x)) return sizeof(From) == 8 || sizeof(To) == 8 ? To(u64{1} << (bits<To> - 1)) : To(0);
  x = std::nearbyint(x);
  return x <= From(Limits::min()) ? Limits::min() : x >= std::ldexp(From(1), Limits::digits) ? Limits::max() : To(x);
}

template <class To, class From>
Lanewise conversion(bool to_whole) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return lanewise<From>([](From a) { return saturated<To>(a); });
  } else {
    if constexpr (std::is_floating_point_v<From>) {
      if (to_whole) return lanewise<From>([](From a) { return To(std::nearbyint(a)); });
    }
    return lanewise<From>([](From a) { return To(a); });
  }
}

/// Sets the rounding, and says whether it is to a whole number.
bool take_rounding(Opcode& op, Instruction& instruction) {
  const std::pair<std::string, int> modes[] = {
      {"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}};
  for (const auto& [name, mode] : modes) {
    const bool to_whole = op.take(name + "i");
    if (!to_whole && !op.take(name)) continue;
    instruction.rounding = mode;
    return to_whole;
  }
  return false;
}

template <class T, class F>
std::pair<Lanewise, Lanewise> with_carry(F /*exact*/) {
  return {lanewise<T, T, T, T>(F{}),
          lanewise<T, T, T, T>([](T a, T b, T c, T k) { return F{}(a, b, c, k) >> bits<T> & 1; })};
}

template <class T>
std::pair<Lanewise, Lanewise> carrying(Opcode& op) {
  using W = Wide<T>;
  if (op.name.starts_with("add")) return with_carry<T>([](T a, T b, T /*c*/, T k) { return W(a) + b + k; });
  if (op.name.starts_with("sub")) return with_carry<T>([](T a, T b, T /*c*/, T k) { return W(a) - b - k; });
  if (op.take("lo")) return with_carry<T>([](T a, T b, T c, T k) { return W(T(a * b)) + c + k; });
  if (op.types.at(0).kind == 'u' && op.take("hi"))
    return with_carry<T>([](T a, T b, T c, T k) { return (W(a) * b >> bits<T>)+c + k; });
  return {};
}

}  // namespace

void decode_arithmetic(Opcode& op, Instruction& instruction) {
  if (op.types.empty()) return;
  const auto is_single = [](Type type) { return type.kind == 'f' && type.bytes == 4; };
  const Type to = op.types.front(), from = op.types.back();
  const bool to_whole = take_rounding(op, instruction);
  const bool gives_single = is_single(to) && op.name != "setp";
  if ((is_single(from) || is_single(to)) && op.take("ftz")) {
    const Lanewise flush = lanewise<float>([](float a) { return flushed(a); });
    if (is_single(from)) instruction.before = flush;
    if (gives_single) instruction.after = flush;
  }
  if (gives_single && op.take("sat"))
    instruction.after = lanewise<float>([](float a) { return a > 0 ? std::min(a, 1.F) : 0; });

  if (op.name == "selp") instruction.kind = Kind::select;
  instruction.compute = untyped(op);
  if (instruction.compute != nullptr) return;
  instruction.compute = with_type(from, [&]<class T>(T) -> Lanewise {
    if (op.name == "cvt") return with_type(to, [&]<class To>(To) { return conversion<To, T>(to_whole); });
    if (op.name == "dp2a" || op.name == "dp4a") return with_type(to, [&]<class A>(A) { return dot_product<A, T>(op); });
    if constexpr (sizeof(T) == 1) {
      return nullptr;
    } else if constexpr (std::is_floating_point_v<T>) {
      return op.name == "setp" ? comparison<T>(op) : floating<T>(op);
    } else {
      return op.name == "setp" ? comparison<T>(op) : integer<T>(op);
    }
  });
}

std::pair<Lanewise, Lanewise> decode_with_carry(Opcode& op) {
  return op.types.at(0).bytes == 4 ? carrying<u32>(op) : carrying<u64>(op);
}

}  // namespace ptxsim
