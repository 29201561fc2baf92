// The vector form of kernels/noise.hpp: the same operations in the same order, so the same bits.
#include <algorithm>

#include "kernels/philox.hpp"
#include "kernels/simd/blocks.hpp"
#include "kernels/sobol.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/noise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/philox-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

/// The quads of `streams` consecutive streams, or those of a list. Value k of quad i goes to
/// out[k * row + i / 32 * span + i % 32].
template <class T>
struct Request {
  u64 seed, first_stream, address;
  Size streams;
  T* out;
  Size row, span;
  bool both_pairs = true;
  const Quads* list = nullptr;

  HWY_INLINE T* place(Size i) const { return out + i / 32 * span + i % 32; }
};

#if MONTEGRAD_VECTOR_FMA

HWY_INLINE Counters counters(Words64 low_stream, u64 first_stream, u64 block) {
  return {{low_stream, hn::Set(Wide(), first_stream >> 32), hn::Set(Wide(), block), hn::Set(Wide(), block >> 32)}};
}

/// Those of a list, from quad `first` on. `half` says which of a pair of blocks they are.
template <class T>
HWY_INLINE Counters listed_counters(const Quads& list, Size first, int half) {
  constexpr Size n = hn::MaxLanes(Wide());
  const auto load = [&](const u64* from) HWY_ATTR {
    const auto* words = reinterpret_cast<const std::uint64_t*>(from + first);
    if constexpr (sizeof(T) == 8) return hn::Load(Wide(), words);
    const Words64 low = hn::Load(Wide(), words), high = hn::Load(Wide(), words + n);
    return half == 0 ? hn::ConcatEven(Wide(), high, low) : hn::ConcatOdd(Wide(), high, low);
  };
  const Words64 stream = load(list.streams), address = load(list.addresses);
  const Words64 block = sizeof(T) == 4 ? address : address + address + hn::Set(Wide(), half);
  return {{stream, hn::ShiftRight<32>(stream), block, hn::ShiftRight<32>(block)}};
}

/// The raw bits of one of a quad's four values.
template <class T>
HWY_INLINE Words32 bits_of_value(const Blocks& blocks, Size value) {
  if constexpr (sizeof(T) == 4) return blocks.w[value];
  const Words64 low = hn::BitCast(Wide(), blocks.w[value % 2 * 2]);
  const Words32 high = blocks.w[value % 2 * 2 + 1];
  return value < 2 ? join(low, hn::BitCast(Wide(), high))
                   : hn::OddEven(high, hn::BitCast(Narrow(), hn::ShiftRight<32>(low)));
}

template <class T>
struct Convert;

template <>
struct Convert<float> {
  using V = Vec<float>;
  using Bits = Words32;
  static constexpr Tag<float> d{};

  static HWY_INLINE V from_signed(Bits x) { return hn::ConvertTo(d, hn::BitCast(Tag<std::int32_t>(), x)); }
  static HWY_INLINE V half_open(Bits x) {
    return hn::MulAdd(from_signed(hn::ShiftRight<1>(x)), hn::Set(d, 0x1p-31F), hn::Set(d, 0x1p-32F));
  }
  static HWY_INLINE V unit(Bits x) { return hn::Min(half_open(x), hn::Set(d, largest_float_below_one)); }
  static HWY_INLINE V squared_length(Bits x) {
    using C = BoxMuller<float>;
    const Bits u = hn::BitCast(Narrow(), half_open(x));
    const Bits exponent = hn::And(u - hn::Set(Narrow(), C::sqrt_half_bits), hn::Set(Narrow(), C::exponent_mask));
    const V m = hn::BitCast(d, u - exponent) - hn::Set(d, 1);
    return hn::MulAdd(from_signed(exponent), hn::Set(d, C::minus_two_ln2_per_exponent_bit), m * horner(d, C::log(), m));
  }
  static HWY_INLINE V turn(Bits x) {
    return hn::MulAdd(from_signed(x + x), hn::Set(d, 0x1p-32F), hn::Set(d, 0x1p-32F));
  }
};

template <>
struct Convert<double> {
  using V = Vec<double>;
  using Bits = Words64;
  static constexpr Tag<double> d{};

  static HWY_INLINE V unit(Bits x) {
    return hn::BitCast(d, hn::Or(hn::ShiftRight<12>(x), hn::Set(Wide(), double_one_bits))) - hn::Set(d, 1 - 0x1p-53);
  }
  static HWY_INLINE V squared_length(Bits bits) {
    using C = BoxMuller<double>;
    const Bits u = hn::BitCast(Wide(), unit(bits));
    const Bits exponent = hn::And(u - hn::Set(Wide(), C::sqrt_half_bits), hn::Set(Wide(), C::exponent_mask));
    const V x = hn::BitCast(d, u - exponent);
    const V s = (x - hn::Set(d, 1)) / (x + hn::Set(d, 1));
    // AVX2 cannot convert 64-bit integers, so the biased exponent is read as the low bits of 2^52.
    const Bits biased = hn::ShiftRight<52>(exponent + hn::Set(Wide(), double_one_bits));
    const V power = hn::Or(hn::BitCast(d, biased), hn::Set(d, 0x1p52)) - hn::Set(d, 0x1p52 + 1023);
    return hn::MulAdd(power, hn::Set(d, C::minus_two_ln2), s * horner(d, C::log(), s * s));
  }
  static HWY_INLINE V turn(Bits x) { return unit(x + x) - hn::Set(d, 0.5); }
};

/// Turns two rows of raw bits into values, in place. A normal is a long chain of dependent operations, and the
/// processor overlaps more of them if each loop takes half.
template <class T, bool normal>
HWY_INLINE void convert_rows(const Request<T>& request, Size row) {
  using C = Convert<T>;
  const Tag<T> d;
  const auto bits = [&](const T* from)
                        HWY_ATTR { return hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), hn::Load(d, from)); };
  const auto for_each_vector = [&](auto work) HWY_ATTR {
    T* first = request.out + row * request.row;
    for (Size i = 0; i < request.streams; i += 32, first += request.span) {
      MONTEGRAD_UNROLL
      for (Size k = 0; k < 32; k += lanes_of<T>) work(first + k, first + k + request.row);
    }
  };
  for_each_vector([&](T* first, T* second) HWY_ATTR {
    hn::Store(normal ? C::squared_length(bits(first)) : C::unit(bits(first)), d, first);
    if (!normal) hn::Store(C::unit(bits(second)), d, second);
  });
  if (!normal) return;
  for_each_vector([&](T* first, T* second) HWY_ATTR {
    const auto y = bits(second);
    const Vec<T> length = hn::Xor(hn::Sqrt(hn::Load(d, first)), hn::And(hn::BitCast(d, y), hn::SignBit(d)));
    const Vec<T> t = C::turn(y);
    constexpr auto sin = BoxMuller<T>::sin();
    constexpr auto cos = BoxMuller<T>::cos();
    hn::Store(length * (t * horner(d, sin, t * t)), d, first);
    hn::Store(length * horner(d, cos, t * t), d, second);
  });
}

template <class T, bool normal, bool listed = false>
HWY_INLINE void fill(const Request<T> request, const RoundKeys& keys) {
  const Tag<T> d;
  const Words64 lane = hn::Iota(Wide(), 0);
  constexpr int n = philox_width;
  for (Size i = 0; i < request.streams; i += n * lanes_of<T>) {
    Counters c[2 * n];
    MONTEGRAD_UNROLL
    for (int k = 0; k < 2 * n; ++k) {
      // In float32 a pair of blocks is that of the even and the odd streams; in float64, the two of one quad.
      const u64 first = request.first_stream + i + k / 2 * lanes_of<T>;
      c[k] = listed ? listed_counters<T>(*request.list, i + k / 2 * lanes_of<T>, k % 2)
             : sizeof(T) == 4
                 ? counters(hn::Set(Wide(), first + k % 2) + lane + lane, request.first_stream, request.address)
                 : counters(hn::Set(Wide(), first) + lane, request.first_stream, 2 * request.address + k % 2);
    }
    Blocks blocks[n];
    philox_pairs(c, keys, blocks);
    MONTEGRAD_UNROLL
    for (Size k = 0; k < 4 * n; ++k) {
      if (const Size value = k % 4; value < 2 || request.both_pairs) {
        hn::Store(hn::BitCast(d, bits_of_value<T>(blocks[k / 4], value)), d,
                  request.place(i + k / 4 * lanes_of<T>) + value * request.row);
      }
    }
  }
  for (Size row = 0; row < (request.both_pairs ? 4 : 2); row += 2) convert_rows<T, normal>(request, row);
}

#else

struct RoundKeys {
  explicit RoundKeys(u64 /*seed*/) {}
};

template <class T, bool normal, bool listed = false>
void fill(const Request<T>& request, const RoundKeys& /*keys*/) {
  for (Size i = 0; i < request.streams; ++i) {
    const Quad<T> quad =
        make_quad<T, normal>(philox, request.seed, listed ? request.list->streams[i] : request.first_stream + i,
                             listed ? request.list->addresses[i] : request.address);
    for (Size k = 0; k < (request.both_pairs ? 4 : 2); ++k) request.place(i)[k * request.row] = quad.value[k];
  }
}

#endif

template <class T, bool normal>
HWY_NOINLINE void fill_quads(Request<T> request, Size values) {
  const RoundKeys keys(request.seed);
  for (; values > 0; values -= 4, request.out += 4 * request.row, ++request.address) {
    request.both_pairs = values > 2;
    fill<T, normal>(request, keys);
  }
}

template <class T, bool normal>
void draw_quads(u64 seed, Quads& quads, int count) {
  fill<T, normal, true>({.seed = seed,
                         .streams = Size{count + 31} / 32 * 32,
                         .out = reinterpret_cast<T*>(quads.values),
                         .row = Quads::size,
                         .span = 32,
                         .list = &quads},
                        RoundKeys(seed));
}

template <class T, bool normal>
void noise(const Instruction& ins, Tile& tile) {
  const NoiseAddress& where = *ins.noise;
  const Size lanes = tile.lanes;
  const u64 seed = tile.slice->seed;
  u64 address = where.base;
  u64 step = 0;
  for (const auto& index : where.indices) {
    step = *static_cast<const Integer<T>*>(tile.registers[index.first]);
    const bool is_packed = where.packing == Packing::steps && &index == &where.indices.back();
    address += index.second * (is_packed ? step / 4 : step);
  }

  if (where.packing == Packing::elements) {
    fill_quads<T, normal>({seed, tile.first, address, lanes, at<T>(tile, ins.out), lanes, 32}, ins.out.length);
  } else if (where.packing == Packing::steps) {
    u64* tag = at<u64>(tile, ins.in[0]);
    T* cache = at<T>(tile, ins.extra);
    if (tag[0] != tile.serial || tag[1] != address)
      fill_quads<T, normal>({seed, tile.first, address, lanes, cache, lanes, 32}, 4);
    tag[0] = tile.serial;
    tag[1] = address;
    tile.registers[ins.out.reg] = cache + step % 4 * lanes;
  } else if (lanes >= quad_span) {
    fill_quads<T, normal>({seed, shared_stream(tile.first), address, lanes / 4, at<T>(tile, ins.out), 32, quad_span},
                          4);
  } else {
    HWY_ALIGN T span[quad_span];
    fill_quads<T, normal>({seed, shared_stream(tile.first), address, 32, span, 32, quad_span}, 4);
    std::copy_n(span + tile.first % quad_span, lanes, at<T>(tile, ins.out));
  }
}

template <class T>
void sobol(const Instruction& ins, Tile& tile) {
  constexpr Size max_run = 256;
  const bool two_scrambles = ins.setting == 2;
  const Size interleave = two_scrambles ? 2 : 1;
  const Slice& slice = *tile.slice;
  const Size run = std::min({Size{tile.lanes}, max_run, Size{1} << std::min(slice.batch_bits, 8)});
  for (Size r = 0; r < ins.out.length; ++r) {
    const auto dimension = static_cast<int>(shared_int<T>(tile, ins.in[1]) + r);
    const auto* directions = at<Integer<T>>(tile, ins.in[0]) + Size{dimension} * sobol_bits;
    // The coordinate is linear in the bits of the point, so the low bits' part is the same in every run.
    u32 low[max_run];
    low[0] = 0;
    for (Size done = 1, bit = 0; done < run / interleave; done *= 2, ++bit) {
      for (Size i = 0; i < done; ++i) low[done + i] = low[i] ^ static_cast<u32>(directions[bit]);
    }
    for (Size first = 0; first < tile.lanes; first += run) {
      for (Size parity = 0; parity < interleave; ++parity) {
        const SobolAddress start = sobol_address(slice, tile.first + first + parity, two_scrambles);
        const Words key = philox(slice.seed, start.sequence, scramble_block(dimension));
        const u32 high = sobol_coordinate(directions, start.point);
        T values[max_run];
#pragma omp simd
        for (Size i = 0; i < run / interleave; ++i) values[i] = scrambled_unit<T>(high ^ low[i], key);
        T* out = at<T>(tile, ins.out) + r * tile.lanes + first + parity;
        for (Size i = 0; i < run / interleave; ++i) out[i * interleave] = values[i];
      }
    }
  }
}

Routine find_noise(bool wide, bool normal) {
  if (wide) return normal ? noise<double, true> : noise<double, false>;
  return normal ? noise<float, true> : noise<float, false>;
}
Draw find_quads(bool wide, bool normal) {
  if (wide) return normal ? draw_quads<double, true> : draw_quads<double, false>;
  return normal ? draw_quads<float, true> : draw_quads<float, false>;
}
Routine find_sobol(bool wide) { return wide ? sobol<double> : sobol<float>; }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_noise);
HWY_EXPORT(find_quads);
HWY_EXPORT(find_sobol);
Draw quads_routine(bool wide, bool normal) { return HWY_DYNAMIC_DISPATCH(find_quads)(wide, normal); }
Routine noise_routine(bool wide, bool normal) { return HWY_DYNAMIC_DISPATCH(find_noise)(wide, normal); }
Routine sobol_routine(bool wide) { return HWY_DYNAMIC_DISPATCH(find_sobol)(wide); }

}  // namespace montegrad::kernels::simd
#endif
