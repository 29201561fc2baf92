// Traced values. Inside a model they record operations instead of computing numbers. Each belongs to the model,
// and the loop body, that made it; using it elsewhere throws.
#pragma once

#include <concepts>
#include <initializer_list>
#include <span>
#include <type_traits>

#include "montegrad/detail/handle.hpp"
#include "montegrad/error.hpp"

namespace MONTEGRAD_API montegrad {

/// A traced condition. It has no C++ value, so branch with `select`, not `if`.
class Bool {
 public:
  template <std::same_as<bool> T>
  Bool(T value) : handle_(detail::Handle{.constant = value ? 1.0 : 0.0}) {}
  explicit operator bool() const = delete;  // use select(condition, a, b), or fold_until for a loop
  MONTEGRAD_COPIED_AS_VARIABLE(Bool)

 private:
  friend detail::Access;
  explicit Bool(detail::Handle handle) : handle_(handle) {}
  detail::Variable handle_;
};

/// A traced 32-bit integer, for indices. `/` and `%` truncate as in C++, and overflow wraps.
class Int {
 public:
  Int() = default;
  template <std::integral T>
  Int(T value) : handle_(narrow(static_cast<double>(value))) {}
  MONTEGRAD_COPIED_AS_VARIABLE(Int)

 private:
  friend detail::Access;
  explicit Int(detail::Handle handle) : handle_(handle) {}
  static detail::Handle narrow(double value);
  detail::Variable handle_;
};

/// A traced number, in the program's precision.
class Real {
 public:
  Real() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Real(T value, Place place = MONTEGRAD_CALLER)
      : handle_(detail::Handle{.constant = static_cast<double>(value), .place = place}) {}
  Real(Int value);
  MONTEGRAD_COPIED_AS_VARIABLE(Real)

 private:
  friend detail::Access;
  explicit Real(detail::Handle handle) : handle_(handle) {}
  detail::Variable handle_;
};

/// What `[]` takes: an `int` or an `Int`, with the caller's line in case it is out of range.
struct Index {
  Index(Int index, Place where = Place::current()) : value(index), place(where) {}
  template <std::integral T>
  Index(T index, Place where = Place::current()) : value(index), place(where) {}

  Int value;
  Place place;
};

/// Traced numbers, at least one, whose count is fixed when the model is compiled.
class Vector {
 public:
  Vector(std::initializer_list<Real> elements);
  explicit Vector(std::span<const Real> elements);
  /// Constants. Use `Data` for values that change between runs.
  explicit Vector(std::span<const double> elements);
  static Vector filled(int size, Real value);
  MONTEGRAD_COPIED_AS_VARIABLE(Vector)

  int size() const { return handle_.size; }
  Real operator[](Index i) const;
  /// `count` elements from `first` on.
  Vector slice(Index first, int count) const;

 private:
  friend detail::Access;
  explicit Vector(detail::Handle handle) : handle_(handle) {}
  detail::Variable handle_;
};

/// Traced numbers in rows.
class Matrix {
 public:
  /// `elements` is row-major.
  Matrix(int rows, int cols, const Vector& elements, Place place = Place::current());

  int rows() const { return rows_; }
  int cols() const { return elements_.size() / rows_; }
  /// Row-major.
  const Vector& elements() const { return elements_; }
  Vector operator[](Index row) const;

 private:
  friend detail::Access;
  int rows_;
  Vector elements_;
};

Real operator-(Real a);
Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);
Bool operator<(Real a, Real b);
Bool operator<=(Real a, Real b);
Bool operator>(Real a, Real b);
Bool operator>=(Real a, Real b);
Bool operator==(Real a, Real b);
Bool operator!=(Real a, Real b);

Int operator-(Int a);
Int operator+(Int a, Int b);
Int operator-(Int a, Int b);
Int operator*(Int a, Int b);
Int operator/(Int a, Int b);  ///< A zero divisor is an error, here and in `%`.
Int operator%(Int a, Int b);
Bool operator<(Int a, Int b);
Bool operator<=(Int a, Int b);
Bool operator>(Int a, Int b);
Bool operator>=(Int a, Int b);
Bool operator==(Int a, Int b);
Bool operator!=(Int a, Int b);

Bool operator!(Bool a);
/// Both sides are computed, but the right one raises no error where the left one decides.
Bool operator&&(Bool a, Bool b);
Bool operator||(Bool a, Bool b);

/// Elementwise. Two vectors must have the same size.
Vector operator-(const Vector& a);
Vector operator+(Vector a, Vector b);
Vector operator+(const Vector& a, Real b);
Vector operator+(Real a, const Vector& b);
Vector operator-(Vector a, Vector b);
Vector operator-(const Vector& a, Real b);
Vector operator-(Real a, const Vector& b);
Vector operator*(Vector a, Vector b);
Vector operator*(const Vector& a, Real b);
Vector operator*(Real a, const Vector& b);
Vector operator/(Vector a, Vector b);
Vector operator/(const Vector& a, Real b);
Vector operator/(Real a, const Vector& b);

/// A call never picks these. They keep an operator's address convertible to the type that it has in release 1.0.
#define MONTEGRAD_BY_REFERENCE(symbol)                       \
  template <class = void>                                    \
  Vector operator symbol(const Vector& a, const Vector& b) { \
    return a symbol b;                                       \
  }
MONTEGRAD_BY_REFERENCE(+)
MONTEGRAD_BY_REFERENCE(-)
MONTEGRAD_BY_REFERENCE(*)
MONTEGRAD_BY_REFERENCE(/)
#undef MONTEGRAD_BY_REFERENCE

namespace detail {
template <class T>
concept Arithmetic = std::same_as<T, Real> || std::same_as<T, Int> || std::same_as<T, Vector>;
}  // namespace detail

template <detail::Arithmetic T, class U>
T& operator+=(T& a, const U& b) {
  return a = a + b;
}
template <detail::Arithmetic T, class U>
T& operator-=(T& a, const U& b) {
  return a = a - b;
}
template <detail::Arithmetic T, class U>
T& operator*=(T& a, const U& b) {
  return a = a * b;
}
template <detail::Arithmetic T, class U>
T& operator/=(T& a, const U& b) {
  return a = a / b;
}

}  // namespace MONTEGRAD_API montegrad
