#include "montegrad/jumps.hpp"

#include "host/trace/tracer.hpp"
#include "montegrad/math.hpp"

namespace montegrad {

using trace::Op;
using trace::Tracer;

namespace {

template <class T>
T choose(Tracer& t, ir::Seam seam, Bool condition, const T& a, const T& b) {
  if constexpr (std::is_same_v<T, Vector>) t.require_same_size("select", a.size(), b.size());
  return t.wrap<T>(t.b.make(Op::select, {t.node(condition), t.node(a), t.node(b)}, ir::with::seam(seam)));
}

template <class T>
T jump_between(Bool condition, const T& a, const T& b, Place place) {
  Tracer& t = Tracer::at(place);
  return choose(t, t.jump_seam(), condition, a, b);
}

template <class Result, class T>
Result round(Op op, const T& x, Place place) {
  Tracer& t = Tracer::at(place);
  return t.wrap<Result>(t.b.make(op, {t.node(x)}, ir::with::seam(t.jump_seam())));
}

}  // namespace

Real select(Bool condition, Real a, Real b, Place place) { return jump_between(condition, a, b, place); }
Int select(Bool condition, Int a, Int b, Place place) { return jump_between(condition, a, b, place); }
Bool select(Bool condition, Bool a, Bool b, Place place) { return jump_between(condition, a, b, place); }
Vector select(Bool condition, const Vector& a, const Vector& b, Place place) {
  return jump_between(condition, a, b, place);
}

Real select_continuous(Bool condition, Real a, Real b) {
  return choose(Tracer::current(), ir::Seam::kink, condition, a, b);
}
Vector select_continuous(Bool condition, const Vector& a, const Vector& b) {
  return choose(Tracer::current(), ir::Seam::kink, condition, a, b);
}

Real detail::select_smooth(Bool condition, Real a, Real b) {
  return choose(Tracer::current(), ir::Seam::smooth, condition, a, b);
}

Real detail::select_at_edge(Bool condition, Real outside, Real inside) {
  return choose(Tracer::current(), ir::Seam::edge, condition, outside, inside);
}

Real detail::select_at_limit(Bool condition, Real at_limit, Real usual) {
  return choose(Tracer::current(), ir::Seam::rounding, condition, at_limit, usual);
}

Real floor(Real x, Place place) { return round<Real>(Op::floor, x, place); }
Vector floor(const Vector& x, Place place) { return round<Vector>(Op::floor, x, place); }

Int to_int(Real x, Place place) {
  if (Tracer::current().sampling != ir::none) return round<Int>(Op::to_int, x, place);  // a sampler knows its range
  return require(round<Int>(Op::to_int, x, place), abs(x) < 0x1p31, x,
                 {"to_int: the argument", "below 2^31 in size", "Clamp it first, or use floor."}, place);
}

Int search_sorted(const Vector& ascending, Real x, Place place) {
  Tracer& t = Tracer::at(place);
  const int size = ascending.size();
  if (t.sampling != ir::none) return trace::search(ascending, x);  // a sampler knows its order
  const Rule no_nan{"search_sorted: an argument", "a number", "Look for a log or sqrt of a negative value before it."};
  const Real largest = max(max(ascending), x);
  const Int count = require(trace::search(ascending, x), abs(largest) >= 0, largest, no_nan, place);
  if (size == 1) return count;
  const Real least = min(ascending.slice(Index(1, place), size - 1) - ascending.slice(Index(0, place), size - 1));
  return require(count, !(least < 0), least,
                 {"search_sorted: the smallest step between entries", "at least 0", "Sort them."}, place);
}

Real smooth_step(Real x, Real width, Place place) {
  return sigmoid(
      x / require(width, width > 0, width, {"smooth_step: width", "positive", "Use select for a sharp step."}, place));
}

}  // namespace montegrad
