// Operations that can jump. `compile` scores the draws that lead to one, or gives it a boundary term. If neither is
// unbiased, it refuses the model.
#pragma once

#include <type_traits>

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

/// `a` where the condition holds, otherwise `b`. The other arm raises no error and adds nothing to a gradient.
Real select(Bool condition, Real a, Real b, Place place = Place::current());
Int select(Bool condition, Int a, Int b, Place place = Place::current());
Bool select(Bool condition, Bool a, Bool b, Place place = Place::current());
Vector select(Bool condition, const Vector& a, const Vector& b, Place place = Place::current());

/// Two C++ numbers give a Real, so that dividing the result does not truncate. For an Int, write Int(a).
template <class A, class B>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
Real select(Bool condition, A a, B b, Place place = Place::current()) {
  return select(condition, Real(a), Real(b), place);
}

/// `select`, with your promise that the arms are equal where the condition changes. It is not a jump.
Real select_continuous(Bool condition, Real a, Real b);
Vector select_continuous(Bool condition, const Vector& a, const Vector& b);

namespace detail {
/// For two ways to compute one function, whose slopes meet too.
Real select_smooth(Bool condition, Real a, Real b);
/// For a CDF at the edge of its support, where it has a kink that only second derivatives would see.
Real select_at_edge(Bool condition, Real outside, Real inside);
/// For a branch that only rounding or an infinity takes, so that it is `usual` to a boundary term.
Real select_at_limit(Bool condition, Real at_limit, Real usual);
}  // namespace detail

Real floor(Real x, Place place = Place::current());
Vector floor(const Vector& x, Place place = Place::current());
/// Rounds towards zero. A result that does not fit in 32 bits is an error.
Int to_int(Real x, Place place = Place::current());
/// How many of the ascending elements are at most `x`.
Int search_sorted(const Vector& ascending, Real x, Place place = Place::current());

/// sigmoid(x / width), a stand-in for `select(x > 0, 1, 0)` that does not jump. It changes the model, so the
/// value and the gradient are biased: less as `width` shrinks, while the variance grows.
Real smooth_step(Real x, Real width, Place place = Place::current());

}  // namespace MONTEGRAD_API montegrad
