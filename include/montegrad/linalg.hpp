// Traced matrices. All of this is differentiable, twice, on every back end.
#pragma once

#include <functional>

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {
namespace linalg {

/// Element (i, j) is element(i, j).
Matrix tabulate(int rows, int cols, const std::function<Real(Int, Int)>& element, Place place = Place::current());
/// Row i is row(i).
Matrix stack(int rows, const std::function<Vector(Int)>& row, Place place = Place::current());
Matrix identity(int size, Place place = Place::current());
Matrix diagonal_matrix(const Vector& diagonal, Place place = Place::current());
/// Element (i, j) is a[i] * b[j].
Matrix outer(const Vector& a, const Vector& b, Place place = Place::current());

/// Of a square matrix.
Vector diagonal(const Matrix& m, Place place = Place::current());
Matrix transpose(const Matrix& m, Place place = Place::current());
Matrix matmul(const Matrix& a, const Matrix& b, Place place = Place::current());
/// The same shape, with `function` of all the elements as one Vector.
Matrix map(const Matrix& m, const std::function<Vector(const Vector&)>& function, Place place = Place::current());

/// The lower triangular L for which m is L times its transpose. It reads the lower triangle of m alone. A run throws if
/// m is not positive definite.
Matrix cholesky(const Matrix& m, Place place = Place::current());
/// Of a positive definite matrix, by `cholesky`.
Real log_determinant(const Matrix& m, Place place = Place::current());

/// The x for which L x = b. It reads the lower triangle of L alone. A run throws if its diagonal has a 0.
Vector solve_lower(const Matrix& lower, const Vector& b, Place place = Place::current());
Matrix solve_lower(const Matrix& lower, const Matrix& b, Place place = Place::current());
/// The same for the transpose of L.
Vector solve_lower_transposed(const Matrix& lower, const Vector& b, Place place = Place::current());
Matrix solve_lower_transposed(const Matrix& lower, const Matrix& b, Place place = Place::current());

/// Elementwise, as for a Vector. Write `using namespace montegrad::linalg::operators` to have them.
inline namespace operators {

Matrix operator-(const Matrix& a);
Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator+(const Matrix& a, Real b);
Matrix operator+(Real a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a, Real b);
Matrix operator-(Real a, const Matrix& b);
Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(const Matrix& a, Real b);
Matrix operator*(Real a, const Matrix& b);
Matrix operator/(const Matrix& a, const Matrix& b);
Matrix operator/(const Matrix& a, Real b);
Matrix operator/(Real a, const Matrix& b);

}  // namespace operators
}  // namespace linalg
}  // namespace MONTEGRAD_API montegrad
