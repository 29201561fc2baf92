#include "montegrad/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/trace/tracer.hpp"

namespace montegrad {

using trace::apply;
using trace::apply_elementwise;
using trace::Id;
using trace::Op;
using trace::Tracer;

namespace {

Tracer& tracer_for_size(std::int64_t size) {
  Tracer& t = Tracer::current();
  if (size < 1) t.fail(fmt::format("a Vector has size {}; it must have at least one element. Check the size.", size));
  return t;
}

Vector join(std::span<const Real> elements) {
  Tracer& t = tracer_for_size(std::ssize(elements));
  std::vector<Id> parts;
  for (const Real& element : elements) parts.push_back(t.node(element));
  return t.wrap<Vector>(t.b.make(Op::concat, parts));
}

Vector constants(std::span<const double> elements) {
  Tracer& t = tracer_for_size(std::ssize(elements));
  return t.wrap<Vector>(t.b.table({elements.begin(), elements.end()}));
}

Id load(const Vector& array, const Index& index, int stride, int length) {
  Tracer& t = Tracer::at(index.place);
  const int choices = (array.size() - length) / stride + 1;
  const ir::CheckInfo check{t.b.place, "the index", fmt::format("from 0 to {}", choices - 1),
                            "Clamp it with min and max, or guard the look-up with select."};
  Id i = t.node(index.value);
  if (t.b[i].op != Op::constant || t.b[i].value < 0 || t.b[i].value >= choices) {
    i = t.b.make(Op::in_range, {i, t.b.integer(choices)},
                 ir::with::check(ir::append(t.b.edit_symbols().checks, check)));
  }
  const Id whole = t.node(array);
  if (t.b[i].op == Op::constant) {
    if (array.size() == length) return whole;
    // Vector{a, b}[0] is `a` itself, so that a jump in it is not blamed on `b`.
    const bool is_listed = t.b[whole].op == Op::concat && std::ssize(t.b[whole].operands) == array.size();
    if (is_listed && length == 1) return t.b[whole][static_cast<std::size_t>(t.b[i].value)];
  }
  return t.b.load(whole, i, stride, length);
}

Vector between_copies(Op op, const Vector& a, const Vector& b) {
  for (const Vector* x : {&a, &b}) Tracer::current().follow(detail::Access::handle(*x));
  return apply_elementwise(op, a, b);
}

Int divide(Op op, Int a, Int b) {
  const Rule rule{"the divisor of an Int at or after this line", "other than 0", "Guard the division with select."};
  return require(apply<Int>(op, a, b), b != 0, b, rule, Tracer::current().b.place);
}

}  // namespace

detail::Handle Int::narrow(double value) {
  if (value < std::numeric_limits<int>::min() || value > std::numeric_limits<int>::max()) {
    throw Error(fmt::format("The constant {} was used as an Int; it must fit in 32 bits. Use a Real.", value));
  }
  return {.constant = value};
}

Real::Real(Int value) : handle_(detail::Access::handle(value).copy({})) {
  if (handle_.trace != 0) *this = apply<Real>(Op::to_real, value);
}

Vector::Vector(std::initializer_list<Real> elements) : handle_(detail::Handle(join(elements).handle_)) {}
Vector::Vector(std::span<const Real> elements) : handle_(detail::Handle(join(elements).handle_)) {}
Vector::Vector(std::span<const double> elements) : handle_(detail::Handle(constants(elements).handle_)) {}

Vector Vector::filled(int size, Real value) {
  Tracer& t = tracer_for_size(size);
  return t.wrap<Vector>(t.b.expand(t.node(value), size));
}

Real Vector::operator[](Index i) const {
  const Tracer& t = Tracer::current();
  return t.wrap<Real>(load(*this, i, 1, 1));
}

Vector Vector::slice(Index first, int count) const {
  const Tracer& t = Tracer::at(first.place);
  if (count < 1 || count > size()) {
    t.fail(fmt::format("slice was asked for {} elements; it must take from 1 to {}. Check the count.", count, size()));
  }
  return t.wrap<Vector>(load(*this, first, 1, count));
}

Matrix::Matrix(int rows, int cols, const Vector& elements, Place place) : rows_(rows), elements_(elements) {
  if (rows < 1 || std::int64_t{rows} * cols != elements.size()) {
    Tracer::at(place).fail(
        fmt::format("a {} x {} Matrix was given {} elements; it must have rows times columns. "
                    "Check the shape.",
                    rows, cols, elements.size()));
  }
}

Vector Matrix::operator[](Index row) const {
  const Tracer& t = Tracer::current();
  return t.wrap<Vector>(load(elements_, row, cols(), cols()));
}

#define MONTEGRAD_ARITHMETIC(symbol, op)                                              \
  Real operator symbol(Real a, Real b) { return apply<Real>(op, a, b); }              \
  Vector operator symbol(Vector a, Vector b) { return between_copies(op, a, b); }     \
  Vector operator symbol(const Vector& a, Real b) { return apply<Vector>(op, a, b); } \
  Vector operator symbol(Real a, const Vector& b) { return apply<Vector>(op, a, b); }
MONTEGRAD_ARITHMETIC(+, Op::add)
MONTEGRAD_ARITHMETIC(-, Op::sub)
MONTEGRAD_ARITHMETIC(*, Op::mul)
MONTEGRAD_ARITHMETIC(/, Op::div)

Real operator-(Real a) { return apply<Real>(Op::neg, a); }
Vector operator-(const Vector& a) { return apply<Vector>(Op::neg, a); }
Bool operator<(Real a, Real b) { return apply<Bool>(Op::less, a, b); }
Bool operator<=(Real a, Real b) { return apply<Bool>(Op::less_equal, a, b); }
Bool operator>(Real a, Real b) { return b < a; }
Bool operator>=(Real a, Real b) { return b <= a; }
Bool operator==(Real a, Real b) { return apply<Bool>(Op::equal, a, b); }
Bool operator!=(Real a, Real b) { return !(a == b); }

Int operator-(Int a) { return 0 - a; }
Int operator+(Int a, Int b) { return apply<Int>(Op::int_add, a, b); }
Int operator-(Int a, Int b) { return apply<Int>(Op::int_sub, a, b); }
Int operator*(Int a, Int b) { return apply<Int>(Op::int_mul, a, b); }
Int operator/(Int a, Int b) { return divide(Op::int_div, a, b); }
Int operator%(Int a, Int b) { return divide(Op::int_mod, a, b); }
Bool operator<(Int a, Int b) { return apply<Bool>(Op::int_less, a, b); }
Bool operator<=(Int a, Int b) { return !(b < a); }
Bool operator>(Int a, Int b) { return b < a; }
Bool operator>=(Int a, Int b) { return !(a < b); }
Bool operator==(Int a, Int b) { return apply<Bool>(Op::int_equal, a, b); }
Bool operator!=(Int a, Int b) { return !(a == b); }

Bool operator!(Bool a) { return apply<Bool>(Op::invert, a); }
Bool operator&&(Bool a, Bool b) { return apply<Bool>(Op::both, a, b); }
Bool operator||(Bool a, Bool b) { return apply<Bool>(Op::either, a, b); }

}  // namespace montegrad
