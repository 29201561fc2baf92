#include "montegrad/linalg.hpp"

#include <fmt/core.h>

#include <array>

#include "host/ir/limits.hpp"
#include "host/ir/matrices.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/loops.hpp"
#include "montegrad/math.hpp"

namespace montegrad::linalg {
namespace {

using trace::Id;
using trace::Op;
using trace::Tracer;

Tracer& with_shape(const char* function, int rows, int cols, Place place) {
  Tracer& t = Tracer::at(place);
  if (rows < 1 || cols < 1 || std::int64_t{rows} * cols > ir::limits::array_length) {
    t.fail(
        fmt::format("linalg::{} was asked for a {} x {} matrix; it must have from 1 to {} elements. Check the sizes.",
                    function, rows, cols, ir::limits::array_length));
  }
  return t;
}

Tracer& with_square(const char* function, const Matrix& m, Place place) {
  Tracer& t = Tracer::at(place);
  if (m.rows() != m.cols())
    t.fail(fmt::format("linalg::{} got a {} x {} matrix; it must be square. Check its shape.", function, m.rows(),
                       m.cols()));
  return t;
}

Matrix of_rows(int rows, const Vector& elements) { return {rows, elements.size() / rows, elements, Place()}; }
Matrix of_rows(int rows, Id elements) { return of_rows(rows, Tracer::current().wrap<Vector>(elements)); }

/// How many elements are above 0.
Real count_positive(Tracer& t, const Vector& x) {
  const Id zero = t.b.constant(0);
  return t.wrap<Real>(t.b.sum(t.b.select(t.b.make(Op::less, {zero, t.node(x)}), t.b.constant(1), zero)));
}

Vector solved(const char* function, const Matrix& lower, const Vector& right, int rows, bool is_transposed,
              Place place) {
  Tracer& t = with_square(function, lower, place);
  t.require_same_size(fmt::format("linalg::{}, for the rows of its two arguments,", function).c_str(), lower.rows(),
                      rows);
  const Real least = min(abs(stop_gradient(diagonal(lower, place))));
  const auto solution = t.wrap<Vector>(ir::solve(t.b, t.node(lower.elements()), t.node(right), is_transposed));
  return require(solution, least > 0, least,
                 {fmt::format("linalg::{}: the smallest element of the diagonal", function), "other than 0",
                  "Pass a factor from linalg::cholesky."},
                 place);
}

void require_same_shape(const Matrix& a, const Matrix& b) {
  if (a.rows() == b.rows() && a.cols() == b.cols()) return;
  Tracer::current().fail(fmt::format(
      "an elementwise operation at or after this line got a {} x {} and a {} x {} matrix; their shapes must be equal. "
      "For a product, use linalg::matmul.",
      a.rows(), a.cols(), b.rows(), b.cols()));
}

}  // namespace

Matrix tabulate(int rows, int cols, const std::function<Real(Int, Int)>& element, Place place) {
  Tracer& t = with_shape("tabulate", rows, cols, place);
  // One long loop fills vectors better than two short ones, and a look-up is quicker than a division.
  std::array<std::vector<double>, 2> places;
  for (int k = 0; k < rows * cols; ++k) {
    const int row = k / cols;
    places[0].push_back(row);
    places[1].push_back(k - row * cols);
  }
  const Id row_of = t.b.table(std::move(places[0]), ir::Type::integer),
           col_of = t.b.table(std::move(places[1]), ir::Type::integer);
  const auto at = [&](Id table, Int k) { return t.wrap<Int>(t.b.load(table, t.node(k), 1, 1)); };
  return of_rows(rows,
                 montegrad::tabulate(rows * cols, [&](Int k) { return element(at(row_of, k), at(col_of, k)); }, place));
}

Matrix stack(int rows, const std::function<Vector(Int)>& row, Place place) {
  with_shape("stack", rows, 1, place);
  return of_rows(rows, trace::stack_each(rows, [&](Int i) { return std::vector<Vector>(1, row(i)); }, place)[0]);
}

Matrix identity(int size, Place place) {
  with_shape("identity", size, size, place);
  return diagonal_matrix(Vector::filled(size, 1), place);
}

Matrix diagonal_matrix(const Vector& diagonal, Place place) {
  const int size = diagonal.size();
  Tracer& t = with_shape("diagonal_matrix", size, size, place);
  ir::Builder& b = t.b;
  const Id numbers = ir::counting(b, size), col = b.make(Op::outer, {b.expand(b.constant(1), size), numbers});
  const Id is_on = b.make(Op::equal, {b.repeat(numbers, size), col});
  return of_rows(size, b.select(is_on, b.repeat(t.node(diagonal), size), b.constant(0)));
}

Matrix outer(const Vector& a, const Vector& b, Place place) {
  with_shape("outer", a.size(), b.size(), place);
  return of_rows(a.size(), trace::apply<Vector>(Op::outer, a, b));
}

Vector diagonal(const Matrix& m, Place place) {
  Tracer& t = with_square("diagonal", m, place);
  const auto on_it = [&](Int i) { return t.wrap<Real>(t.b.load(t.node(m.elements()), t.node(i), m.rows() + 1, 1)); };
  return montegrad::tabulate(m.rows(), on_it, place);
}

Matrix transpose(const Matrix& m, Place place) {
  Tracer& t = Tracer::at(place);
  return of_rows(m.cols(), ir::transposed(t.b, t.node(m.elements()), m.rows()));
}

Matrix matmul(const Matrix& a, const Matrix& b, Place place) {
  Tracer& t = with_shape("matmul", a.rows(), b.cols(), place);
  t.require_same_size("linalg::matmul, for the columns of one matrix and the rows of the next,", a.cols(), b.rows());
  const Id left = t.node(a.elements());
  return of_rows(a.rows(), ir::product(t.b, left, t.node(b.elements()), a.rows()));
}

Matrix map(const Matrix& m, const std::function<Vector(const Vector&)>& function, Place place) {
  return {m.rows(), m.cols(), function(m.elements()), place};
}

Matrix cholesky(const Matrix& m, Place place) {
  Tracer& t = with_square("cholesky", m, place);
  const auto factor = trace::apply<Vector>(Op::cholesky, m.elements());
  const Real good = count_positive(t, stop_gradient(diagonal(of_rows(m.rows(), factor), place)));
  const Rule definite{"linalg::cholesky: the matrix is not positive definite. Its first bad pivot, counted from 0,",
                      "positive, like all the others",
                      "Add a small number to the diagonal, or use Precision::float64."};
  return of_rows(m.rows(), require(factor, good == m.rows(), good, definite, place));
}

Real log_determinant(const Matrix& m, Place place) {
  with_square("log_determinant", m, place);
  return 2 * sum(log(diagonal(cholesky(m, place), place)));
}

Vector solve_lower(const Matrix& lower, const Vector& b, Place place) {
  return solved("solve_lower", lower, b, b.size(), false, place);
}
Matrix solve_lower(const Matrix& lower, const Matrix& b, Place place) {
  return of_rows(b.rows(), solved("solve_lower", lower, b.elements(), b.rows(), false, place));
}
Vector solve_lower_transposed(const Matrix& lower, const Vector& b, Place place) {
  return solved("solve_lower_transposed", lower, b, b.size(), true, place);
}
Matrix solve_lower_transposed(const Matrix& lower, const Matrix& b, Place place) {
  return of_rows(b.rows(), solved("solve_lower_transposed", lower, b.elements(), b.rows(), true, place));
}

inline namespace operators {

Matrix operator-(const Matrix& a) { return of_rows(a.rows(), -a.elements()); }

#define MONTEGRAD_ELEMENTWISE(symbol)                                                                  \
  Matrix operator symbol(const Matrix& a, const Matrix& b) {                                           \
    require_same_shape(a, b);                                                                          \
    return of_rows(a.rows(), a.elements() symbol b.elements());                                        \
  }                                                                                                    \
  Matrix operator symbol(const Matrix& a, Real b) { return of_rows(a.rows(), a.elements() symbol b); } \
  Matrix operator symbol(Real a, const Matrix& b) { return of_rows(b.rows(), a symbol b.elements()); }
MONTEGRAD_ELEMENTWISE(+)
MONTEGRAD_ELEMENTWISE(-)
MONTEGRAD_ELEMENTWISE(*)
MONTEGRAD_ELEMENTWISE(/)

}  // namespace operators
}  // namespace montegrad::linalg
