// Values that a program reads on every run, so that changing them compiles nothing. Copies of an input share
// its values, and a program keeps them alive. `set` and `get` may be called from any thread.
#pragma once

#include <initializer_list>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

/// The open interval that a parameter's values lie in. `set` enforces it, and optimisers stay inside it.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  static constexpr Bounds positive() { return {.low = 0}; }
};

namespace detail {

class UntypedInput {
 public:
  const std::string& name() const;
  /// The number of elements.
  int size() const;

 protected:
  struct Spec {
    std::string name;
    bool is_param;
    Bounds bounds;
    Place place;
  };
  UntypedInput(Spec spec, int rank, int rows, int cols, std::vector<double> values);
  void store(std::vector<double> values, Place place);
  std::vector<double> stored() const;
  Vector traced() const;
  Real traced_scalar() const;
  int row_count() const;

 private:
  friend Access;
  Shared<InputState> state_;
};

template <class T>
class Input;

template <>
class Input<Real> : public UntypedInput {
 public:
  /// Throws, and changes nothing, on NaN or a value out of bounds.
  void set(double value, Place place = Place::current()) { store({value}, place); }
  double get() const { return stored()[0]; }
  operator Real() const { return traced_scalar(); }

 protected:
  Input(Spec spec, double value) : UntypedInput(std::move(spec), 0, 1, 1, {value}) {}
};

template <>
class Input<Vector> : public UntypedInput {
 public:
  /// Throws, and changes nothing, on NaN, a value out of bounds or another size.
  void set(std::vector<double> values, Place place = Place::current()) { store(std::move(values), place); }
  std::vector<double> get() const { return stored(); }
  operator Vector() const { return traced(); }
  Real operator[](Index i) const { return traced()[i]; }
  Vector slice(Index first, int count) const { return traced().slice(first, count); }

 protected:
  Input(Spec spec, const std::vector<double>& values)
      : UntypedInput(std::move(spec), 1, static_cast<int>(values.size()), 1, values) {}
};

template <>
class Input<Matrix> : public UntypedInput {
 public:
  /// Row-major. Throws, and changes nothing, on NaN, a value out of bounds or another size.
  void set(std::vector<double> values, Place place = Place::current()) { store(std::move(values), place); }
  std::vector<double> get() const { return stored(); }
  int rows() const { return row_count(); }
  int cols() const { return size() / rows(); }
  operator Matrix() const { return {rows(), cols(), traced()}; }
  Vector operator[](Index row) const { return Matrix(*this)[row]; }

 protected:
  Input(Spec spec, int rows, int cols, std::vector<double> values)
      : UntypedInput(std::move(spec), 2, rows, cols, std::move(values)) {}
};

}  // namespace detail

/// An input that is differentiated. `T` is Real, Vector or Matrix, deduced from the constructor.
template <class T>
class Param : public detail::Input<T> {
 public:
  Param(std::string name, double value, Bounds bounds = {}, Place place = Place::current())
    requires std::same_as<T, Real>
      : detail::Input<T>({std::move(name), true, bounds, place}, value) {}
  Param(std::string name, const std::vector<double>& values, Bounds bounds = {}, Place place = Place::current())
    requires std::same_as<T, Vector>
      : detail::Input<T>({std::move(name), true, bounds, place}, values) {}
  Param(std::string name, int rows, int cols, std::vector<double> row_major, Bounds bounds = {},
        Place place = Place::current())
    requires std::same_as<T, Matrix>
      : detail::Input<T>({std::move(name), true, bounds, place}, rows, cols, std::move(row_major)) {}
};

/// An input that is not differentiated, so it may reach jumps freely.
template <class T>
class Data : public detail::Input<T> {
 public:
  Data(std::string name, double value, Place place = Place::current())
    requires std::same_as<T, Real>
      : detail::Input<T>({std::move(name), false, {}, place}, value) {}
  Data(std::string name, const std::vector<double>& values, Place place = Place::current())
    requires std::same_as<T, Vector>
      : detail::Input<T>({std::move(name), false, {}, place}, values) {}
  Data(std::string name, int rows, int cols, std::vector<double> row_major, Place place = Place::current())
    requires std::same_as<T, Matrix>
      : detail::Input<T>({std::move(name), false, {}, place}, rows, cols, std::move(row_major)) {}
};

Param(std::string, double, Bounds = {}) -> Param<Real>;
Param(std::string, std::vector<double>, Bounds = {}) -> Param<Vector>;
Param(std::string, int, int, std::vector<double>, Bounds = {}) -> Param<Matrix>;
Data(std::string, double) -> Data<Real>;
Data(std::string, std::vector<double>) -> Data<Vector>;
Data(std::string, int, int, std::vector<double>) -> Data<Matrix>;

/// A parameter of any shape, for lists of them.
class AnyParam : public detail::UntypedInput {
 public:
  template <class T>
  AnyParam(const Param<T>& param) : UntypedInput(param) {}
};

}  // namespace MONTEGRAD_API montegrad
