// Routines that move values, and those that control a tile.
#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/move.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

/// Copies rows, spreading a shared value over the lanes. Values move as integers, which keeps every bit.
template <class T>
HWY_INLINE void copy_rows(const Tile& tile, const Operand& from, Size first, Size rows, Integer<T>* to) {
  const Tag<Integer<T>> d;
  const Size lanes = tile.lanes;
  const Integer<T>* source = at<Integer<T>>(tile, from);
  if (!from.shared) {
    source += first * lanes;
    for (Size i = 0; i < rows * lanes; i += lane_multiple) {
      MONTEGRAD_UNROLL
      for (Size k = 0; k < lane_multiple; k += lanes_of<T>) hn::Store(hn::Load(d, source + i + k), d, to + i + k);
    }
    return;
  }
  for (Size r = 0; r < rows; ++r) {
    const auto value = hn::Set(d, source[first + r]);
    for (Size i = r * lanes; i < (r + 1) * lanes; i += lane_multiple) {
      MONTEGRAD_UNROLL
      for (Size k = 0; k < lane_multiple; k += lanes_of<T>) hn::Store(value, d, to + i + k);
    }
  }
}

template <class T>
void copy(const Instruction& ins, Tile& tile) {
  copy_rows<T>(tile, ins.in[0], 0, ins.in[0].length, at<Integer<T>>(tile, ins.out) + Size{ins.setting} * tile.lanes);
}

template <class T>
void load(const Instruction& ins, Tile& tile) {
  using I = Integer<T>;
  I* out = at<I>(tile, ins.out);
  if (ins.in[1].shared)
    return copy_rows<T>(tile, ins.in[0], shared_int<T>(tile, ins.in[1]) * ins.setting, ins.out.length, out);
  const I* array = at<I>(tile, ins.in[0]);
  const I* index = at<I>(tile, ins.in[1]);
  const Size lanes = tile.lanes;
  const Size stride = ins.setting;
  for (Size r = 0; r < ins.out.length; ++r, out += lanes) {
    if (!ins.in[0].shared) {
      for (Size i = 0; i < lanes; ++i) out[i] = array[(index[i] * stride + r) * lanes + i];
    } else if (stride != 1) {
      for (Size i = 0; i < lanes; ++i) out[i] = array[index[i] * stride + r];
    } else if (ins.in[0].length <= SmallTable<I>::capacity) {
      const SmallTable<I> table(array + r);
      for (Size i = 0; i < lanes; i += lanes_of<T>) hn::Store(table[hn::Load(Tag<I>(), index + i)], Tag<I>(), out + i);
    } else {
      // Faster than the gather instruction on AMD Zen 3.
#pragma GCC unroll 8
      for (Size i = 0; i < lanes; ++i) out[i] = array[index[i] + r];
    }
  }
}

template <class T>
void point(const Instruction& ins, Tile& tile) {
  tile.registers[ins.out.reg] = at<T>(tile, ins.in[0]) + shared_int<T>(tile, ins.in[1]) * ins.setting;
}

template <class T>
void scatter_add(const Instruction& ins, Tile& tile) {
  const Tag<T> d;
  const Size lanes = tile.lanes;
  const Size count = ins.in[1].length * lanes;
  const T* values = at<T>(tile, ins.in[1]);
  T* array = at<T>(tile, ins.out);
  if (ins.in[0].shared) {
    array += shared_int<T>(tile, ins.in[0]) * ins.setting * lanes;
    for (Size i = 0; i < count; i += lanes_of<T>)
      hn::Store(hn::Load(d, array + i) + hn::Load(d, values + i), d, array + i);
    return;
  }
  for (Size lane = 0; lane < lanes; ++lane) {
    T* first = array + lane_int<T>(tile, ins.in[0], lane) * ins.setting * lanes;
    for (Size i = lane; i < count; i += lanes) first[i] += values[i];
  }
}

template <class T>
void repeat(const Instruction& ins, Tile& tile) {
  for (Size r = 0; r < ins.out.length; ++r) {
    copy_rows<T>(tile, ins.in[0], r / ins.setting, 1, at<Integer<T>>(tile, ins.out) + r * tile.lanes);
  }
}

template <class T>
void record(const Instruction& ins, Tile& tile) {
  const Size rows = ins.in[0].length;
  copy_rows<T>(tile, ins.in[0], 0, rows,
               at<Integer<T>>(tile, ins.out) + shared_int<T>(tile, ins.in[1]) * rows * tile.lanes);
}

template <class T>
void recall(const Instruction& ins, Tile& tile) {
  tile.registers[ins.out.reg] = at<T>(tile, ins.in[0]) + shared_int<T>(tile, ins.in[1]) * ins.out.length * tile.lanes;
}

template <class T>
HWY_INLINE bool all_equal(const Integer<T>* flags, Size count, bool value) {
  const Tag<Integer<T>> d;
  const auto expected = hn::Set(d, value ? -1 : 0);
  auto differences = hn::Zero(d);
  for (Size i = 0; i < count; i += lanes_of<T>)
    differences = hn::Or(differences, hn::Xor(hn::Load(d, flags + i), expected));
  return hn::AllTrue(d, differences == hn::Zero(d));
}

template <class T>
void loop(const Instruction& ins, Tile& tile) {
  const Size steps = ins.in[1].reg < 0 ? ins.setting : shared_int<T>(tile, ins.in[1]);
  Integer<T> step = 0;
  for (; step < steps; ++step) {
    if (ins.in[0].reg >= 0 && all_equal<T>(at<Integer<T>>(tile, ins.in[0]), tile.lanes, false)) break;
    *at<Integer<T>>(tile, ins.out) = step;
    execute(&ins + 1, &ins + 1 + ins.body, tile);
  }
  *at<Integer<T>>(tile, ins.extra) = step;
}

template <class T>
void settle_sum(const Instruction& ins, Tile& tile) {
  if (HWY_LIKELY(((shared_int<T>(tile, ins.in[1]) + 1) & (ins.setting - 1)) != 0)) return;
  const Tag<T> d;
  T* highs = at<T>(tile, ins.out);
  T* lows = at<T>(tile, ins.in[0]);
  for (Size i = 0, count = Size{ins.out.length} * tile.lanes; i < count; i += lanes_of<T>) {
    Vec<T> high = hn::Load(d, highs + i), low = hn::Load(d, lows + i);
    settle_lanes(high, low);
    hn::Store(high, d, highs + i);
    hn::Store(low, d, lows + i);
  }
}

template <class T>
void partner(const Instruction& ins, Tile& tile) {
  const T* in = at<T>(tile, ins.in[0]);
  T* out = at<T>(tile, ins.out);
  const Size count = Size{ins.out.length} * tile.lanes;
#pragma omp simd
  for (Size i = 0; i < count; i += 2) {
    out[i] = in[i + 1];
    out[i + 1] = in[i];
  }
}

template <class T>
void sample_index(const Instruction& ins, Tile& tile) {
  auto* out = at<Integer<T>>(tile, ins.out);
  const auto first = static_cast<int>(tile.first & 0x7fffffffU);
  for (int i = 0, lanes = tile.lanes; i < lanes; ++i) out[i] = first + i;
}

template <class T>
void counted(const Instruction& ins, Tile& tile) {
  auto* out = at<Integer<T>>(tile, ins.out);
  std::fill_n(out, tile.lanes, 0);
  std::fill(out + tile.begin, out + tile.end, -1);
}

template <class T, bool reading>
void transfer(const Instruction& ins, Tile& tile) {
  const Operand& value = reading ? ins.out : ins.in[0];
  T* rows = at<T>(tile, value);
  if (reading) std::fill_n(rows, Size{value.length} * tile.lanes, T{0});
  T* outside = static_cast<T*>(tile.slice->streams[ins.setting]) +
               (tile.first + tile.begin - tile.slice->streams_from) * value.length;
  for (Size lane = tile.begin; lane < tile.end; ++lane) {
    for (Size r = 0; r < value.length; ++r, ++outside) {
      T& inside = rows[r * tile.lanes + lane];
      (reading ? inside : *outside) = reading ? *outside : inside;
    }
  }
}

template <class T>
void fail(const Instruction& ins, Tile& tile) {
  const auto* holds = at<Integer<T>>(tile, ins.in[0]);
  if (HWY_LIKELY(all_equal<T>(holds, Size{ins.in[0].length} * tile.lanes, true))) return;
  for (Size r = 0; r < ins.in[0].length; ++r) {
    for (Size lane = tile.begin; lane < tile.end; ++lane) {
      if (holds[r * tile.lanes + lane] != 0) continue;
      const auto code = at<Integer<T>>(tile, ins.in[1])[r * row_step(tile, ins.in[1]) + (ins.in[1].shared ? 0 : lane)];
      tile.fault = std::min(tile.fault, fault_key(*tile.slice, tile.first + lane, static_cast<int>(code)));
    }
  }
}

template <class T>
Routine choose(Move move) {
  switch (move) {
    case Move::copy: return copy<T>;
    case Move::load: return load<T>;
    case Move::point: return point<T>;
    case Move::scatter_add: return scatter_add<T>;
    case Move::repeat: return repeat<T>;
    case Move::record: return record<T>;
    case Move::recall: return recall<T>;
    case Move::loop: return loop<T>;
    case Move::settle: return settle_sum<T>;
    case Move::partner: return partner<T>;
    case Move::sample_index: return sample_index<T>;
    case Move::counted: return counted<T>;
    case Move::read: return transfer<T, true>;
    case Move::write: return transfer<T, false>;
    case Move::fail: return fail<T>;
  }
  return nullptr;
}

Routine find_routine(bool wide, Move move) { return wide ? choose<double>(move) : choose<float>(move); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(find_routine);
Routine move_routine(bool wide, Move move) { return HWY_DYNAMIC_DISPATCH(find_routine)(wide, move); }

}  // namespace montegrad::kernels::simd
#endif
