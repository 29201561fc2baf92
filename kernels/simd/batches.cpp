#include "kernels/simd/batches.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/batches.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

using Part = hn::CappedTag<double, 4>;

/// Any finite number less itself is +0.
bool are_finite(const double* values, Size count) {
  const Tag<double> d;
  constexpr Size n = lanes_of<double>;
  Vec<double> bits[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  Size i = 0;
  for (; i + 4 * n <= count; i += 4 * n) {
    MONTEGRAD_UNROLL
    for (Size k = 0; k < 4; ++k) {
      const Vec<double> x = hn::LoadU(d, values + i + k * n);
      bits[k] = hn::Or(bits[k], hn::Sub(x, x));
    }
  }
  return hn::AllTrue(d, hn::Or(hn::Or(bits[0], bits[1]), hn::Or(bits[2], bits[3])) == hn::Zero(d)) &&
         std::all_of(values + i, values + count, [](double x) { return std::isfinite(x); });
}

void read_totals(const Instruction& ins, Tile& tile) {
  const double* HWY_RESTRICT from = tile.batch_totals + ins.setting;
  const double* HWY_RESTRICT weights = at<double>(tile, ins.in[0]);
  double* HWY_RESTRICT to = at<double>(tile, ins.out);
  const Size width = tile.row_width, lanes = tile.lanes, batches = tile.end, columns = ins.out.length;
  Size done_batches = 0, done_columns = 0;
#if MONTEGRAD_VECTOR_FMA && HWY_MAX_BYTES >= 32
  // Transposes blocks of 4 x 4.
  const hn::FixedTag<double, 4> d;
  done_batches = batches - batches % 4;
  done_columns = columns - columns % 4;
  for (Size b = 0; b < done_batches; b += 4) {
    const auto weight = hn::LoadU(d, weights + b);
    for (Size c = 0; c < done_columns; c += 4) {
      const double* x = from + b * width + c;
      decltype(weight) rows[] = {hn::LoadU(d, x), hn::LoadU(d, x + width), hn::LoadU(d, x + 2 * width),
                                 hn::LoadU(d, x + 3 * width)};
      const auto even_top = hn::InterleaveLower(d, rows[0], rows[1]),
                 odd_top = hn::InterleaveUpper(d, rows[0], rows[1]);
      const auto even_bottom = hn::InterleaveLower(d, rows[2], rows[3]),
                 odd_bottom = hn::InterleaveUpper(d, rows[2], rows[3]);
      double* y = to + c * lanes + b;
      hn::Store(weight * hn::ConcatLowerLower(d, even_bottom, even_top), d, y);
      hn::Store(weight * hn::ConcatLowerLower(d, odd_bottom, odd_top), d, y + lanes);
      hn::Store(weight * hn::ConcatUpperUpper(d, even_bottom, even_top), d, y + 2 * lanes);
      hn::Store(weight * hn::ConcatUpperUpper(d, odd_bottom, odd_top), d, y + 3 * lanes);
    }
  }
#endif
  for (Size c = done_batches == batches ? done_columns : 0; c < columns; ++c) {
#pragma omp simd
    for (Size b = c < done_columns ? done_batches : 0; b < batches; ++b)
      to[c * lanes + b] = from[b * width + c] * weights[b];
  }
}

void write_outputs(const Instruction& ins, Tile& tile) {
  const double* from = at<double>(tile, ins.in[0]);
  double* to = tile.outputs + Size{ins.setting} * tile.output_step;
  const Size lanes = tile.lanes, step = tile.output_step, used = tile.end;
  for (Size c = 0, columns = ins.in[0].length; c < columns; ++c, from += lanes, to += step) {
    for (Size b = 0; b < used; b += column_multiple) {
      MONTEGRAD_UNROLL
      for (Size k = 0; k < column_multiple; k += hn::MaxLanes(Part()))
        hn::StoreU(hn::Load(Part(), from + b + k), Part(), to + b + k);
    }
  }
}

// Both forms measure from the first batch, so that a constant has an error of exactly 0.

/// From the sums over every batch but the last of the gaps from the mean, squared and to the fourth.
HWY_INLINE Moments weigh(const BatchTable& t, double mean, double last, double squares, double fourths) {
  const double part = t.last.in_variance * (last - mean) * (last - mean);
  return {mean, t.usual.in_variance * squares + part,
          t.usual.in_variance * t.usual.in_variance * fourths + part * part};
}

/// With a lane for each of `vectors` vectors of neighbouring columns.
template <int vectors, class D>
HWY_INLINE void moments_across(D d, const BatchTable& t, const double* first, Moments* out) {
  constexpr Size n = hn::MaxLanes(d);
  const double* last = first + (t.batches - 1) * t.batch_step;
  hn::Vec<D> start[vectors], mean[vectors], squares[vectors], fourths[vectors];
  MONTEGRAD_UNROLL
  for (int k = 0; k < vectors; ++k) {
    start[k] = hn::LoadU(d, first + k * n);
    mean[k] = squares[k] = fourths[k] = hn::Zero(d);
  }
  for (const double* row = first; row != last; row += t.batch_step) {
    MONTEGRAD_UNROLL
    for (int k = 0; k < vectors; ++k) mean[k] += hn::LoadU(d, row + k * n) - start[k];
  }
  MONTEGRAD_UNROLL
  for (int k = 0; k < vectors; ++k)
    mean[k] = start[k] + (hn::Set(d, t.usual.in_mean) * mean[k] +
                          hn::Set(d, t.last.in_mean) * (hn::LoadU(d, last + k * n) - start[k]));
  for (const double* row = first; row != last; row += t.batch_step) {
    MONTEGRAD_UNROLL
    for (int k = 0; k < vectors; ++k) {
      const auto gap = hn::LoadU(d, row + k * n) - mean[k];
      squares[k] += gap * gap;
      fourths[k] += (gap * gap) * (gap * gap);
    }
  }
  MONTEGRAD_UNROLL
  for (int k = 0; k < vectors; ++k) {
    double lanes[3][n];
    hn::StoreU(mean[k], d, lanes[0]);
    hn::StoreU(squares[k], d, lanes[1]);
    hn::StoreU(fourths[k], d, lanes[2]);
    for (Size i = 0; i < n; ++i) out[k * n + i] = weigh(t, lanes[0][i], last[k * n + i], lanes[1][i], lanes[2][i]);
  }
}

/// The sums of `terms(x)`, a pair, over a column. It keeps `column_multiple` of each, whatever the width of a vector.
template <class Terms>
HWY_INLINE std::pair<double, double> sum_down(const double* x, Size count, Terms terms) {
  constexpr Size n = hn::MaxLanes(Part()), vectors = column_multiple / n;
  hn::Vec<Part> firsts[vectors], seconds[vectors];
  MONTEGRAD_UNROLL
  for (Size k = 0; k < vectors; ++k) firsts[k] = seconds[k] = hn::Zero(Part());
  const auto add = [&](Size b, bool is_partial) HWY_ATTR {
    MONTEGRAD_UNROLL
    for (Size k = 0; k < vectors; ++k) {
      const auto counts = hn::FirstN(Part(), std::max<Size>(count - b - k * n, 0));
      terms(hn::LoadU(Part(), x + b + k * n), [&](auto first, auto second) HWY_ATTR {
        firsts[k] += is_partial ? hn::IfThenElseZero(counts, first) : first;
        seconds[k] += is_partial ? hn::IfThenElseZero(counts, second) : second;
      });
    }
  };
  Size b = 0;
  for (; b + column_multiple <= count; b += column_multiple) add(b, false);
  if (b < count) add(b, true);
  // Halves are added until one number is left.
  const auto total = [](hn::Vec<Part>* sums) HWY_ATTR {
    MONTEGRAD_UNROLL
    for (Size k = vectors - 1; k >= 4 / n; --k) sums[k - std::bit_floor<std::size_t>(k)] += sums[k];
    double parts[4];
    MONTEGRAD_UNROLL
    for (Size k = 0; k < 4 / n; ++k) hn::StoreU(sums[k], Part(), parts + k * n);
    return (parts[0] + parts[2]) + (parts[1] + parts[3]);
  };
  return {total(firsts), total(seconds)};
}

HWY_INLINE Moments moments_down(const BatchTable& t, const double* x) {
  const Size usual = t.batches - 1;
  const double gaps =
      sum_down(x, usual, [start = hn::Set(Part(), x[0])](auto v, auto add) HWY_ATTR { add(v - start, start); }).first;
  const double mean = x[0] + (t.usual.in_mean * gaps + t.last.in_mean * (x[usual] - x[0]));
  const auto [squares, fourths] = sum_down(x, usual, [centre = hn::Set(Part(), mean)](auto v, auto add) HWY_ATTR {
    const auto square = (v - centre) * (v - centre);
    add(square, square * square);
  });
  return weigh(t, mean, x[usual], squares, fourths);
}

void moments(const BatchTable& t, std::span<Moments> out) {
  constexpr Size n = lanes_of<double>;
  const Size count = std::ssize(out);
  Size c = 0;
  for (; t.column_step != 1 && c < count; ++c) out[c] = moments_down(t, t.first + c * t.column_step);
  for (; c + 4 * n <= count; c += 4 * n) moments_across<4>(Tag<double>(), t, t.first + c, &out[c]);
  for (; c < count; ++c) moments_across<1>(hn::CappedTag<double, 1>(), t, t.first + c, &out[c]);
}

Routine find_routine(bool reads) { return reads ? read_totals : write_outputs; }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(are_finite);
HWY_EXPORT(find_routine);
HWY_EXPORT(moments);
bool all_finite(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(are_finite)(values.data(), std::ssize(values));
}
Routine read_totals_routine() { return HWY_DYNAMIC_DISPATCH(find_routine)(true); }
Routine write_outputs_routine() { return HWY_DYNAMIC_DISPATCH(find_routine)(false); }
void find_moments(const BatchTable& table, std::span<Moments> out) { HWY_DYNAMIC_DISPATCH(moments)(table, out); }

}  // namespace montegrad::kernels::simd
#endif
