#include "kernels/simd/triangular.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/triangular.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/common-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace montegrad::kernels::simd::HWY_NAMESPACE {
namespace {

template <class T>
class Substituter {
 public:
  explicit Substituter(const Substitution& s)
      : s_(s),
        rows_(static_cast<T*>(s.rows)),
        factors_(s.factors != nullptr ? static_cast<const T*>(s.factors) : rows_),
        down_(s.factors != nullptr ? s.down : 1),
        across_(s.factors != nullptr ? s.across : s.row_step),
        end_((s.width + lanes - 1) / lanes * lanes) {}

  void run() const {
    for (Size i = 0; i < s_.count; ++i) std::fill(row(i) + s_.width, row(i) + end_, T{0});
    Size first = 0;
    for (; first + block <= s_.count; first += block) {
      take_away<block>(first, 0, first);
      for (Size i = first; i < first + block; ++i) finish(i, first);
    }
    for (; first < s_.count; ++first) finish(first, 0);
  }

 private:
  using Tag = hn::CappedTag<T, Substitution::row_multiple>;
  static constexpr Size lanes = hn::MaxLanes(Tag());
  static constexpr int block = 4;

  T* row(Size i) const { return rows_ + i * s_.row_step; }
  Size start_of(Size i) const { return s_.factors != nullptr ? 0 : i / lanes * lanes; }

  template <int Rows, int Vectors>
  HWY_INLINE void take_away_at(Size first, Size column, Size from, Size to) const {
    const Tag d;
    hn::Vec<Tag> sums[Rows * Vectors];
    const auto place = [&](int k) { return row(first + k / Vectors) + column + k % Vectors * lanes; };
#pragma GCC unroll 16
    for (int k = 0; k < Rows * Vectors; ++k) sums[k] = hn::LoadU(d, place(k));
    const T *factor = factors_ + first * down_ + from * across_, *before = row(from) + column;
    for (Size j = from; j < to; ++j) {
#pragma GCC unroll 16
      for (int k = 0; k < Rows * Vectors; ++k) {
        sums[k] = hn::NegMulAdd(hn::Set(d, factor[(j - from) * across_ + k / Vectors * down_]),
                                hn::LoadU(d, before + (j - from) * s_.row_step + k % Vectors * lanes), sums[k]);
      }
    }
#pragma GCC unroll 16
    for (int k = 0; k < Rows * Vectors; ++k) hn::StoreU(sums[k], d, place(k));
  }

  /// From `Rows` rows, their multiples of the rows `from` to `to`.
  template <int Rows>
  void take_away(Size first, Size from, Size to) const {
    Size column = start_of(first);
    for (; column + 3 * lanes <= end_; column += 3 * lanes) take_away_at<Rows, 3>(first, column, from, to);
    if (column + 2 * lanes == end_) take_away_at<Rows, 2>(first, column, from, to);
    if (column + lanes == end_) take_away_at<Rows, 1>(first, column, from, to);
  }

  void finish(Size i, Size from) const {
    const Tag d;
    if (from < i) take_away<1>(i, from, i);
    const T diagonal = factors_[i * (down_ + across_)];
    const auto scale = hn::Set(d, 1 / (s_.factors != nullptr ? diagonal : std::sqrt(diagonal)));
    for (Size column = start_of(i); column < end_; column += lanes)
      hn::StoreU(hn::Mul(hn::LoadU(d, row(i) + column), scale), d, row(i) + column);
    if (s_.factors == nullptr) std::fill_n(row(i), i, T{0});
  }

  const Substitution s_;
  T* rows_;
  const T* factors_;
  Size down_, across_, end_;
};

void substitute_rows(const Substitution& s) { s.is_wide ? Substituter<double>(s).run() : Substituter<float>(s).run(); }

}  // namespace
}  // namespace montegrad::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace montegrad::kernels::simd {

HWY_EXPORT(substitute_rows);
void substitute(const Substitution& s) { HWY_DYNAMIC_DISPATCH(substitute_rows)(s); }

}  // namespace montegrad::kernels::simd
#endif
