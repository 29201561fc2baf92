#include "montegrad/primitives.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <span>

#include "host/ir/limits.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/math.hpp"

namespace montegrad {

using trace::Id;
using trace::Op;
using trace::Tracer;

namespace {

template <class T>
T noise(bool normal, int length) {
  Tracer& t = Tracer::current();
  if (length < 1 || length > ir::limits::array_length) {
    t.fail(fmt::format("{} noise values were asked for; it must be at least 1, and the limit is {}. Check the size.",
                       length, ir::limits::array_length));
  }
  const Id drawn = t.b.noise({.normal = normal, .draw = t.sampling, .in_rejection = t.in_rejection}, length);
  if (drawn == ir::none)
    t.fail("the loops around this draw allow more than 2^62 steps, which is the limit. Lower their bounds.");
  return t.wrap<T>(drawn);
}

template <class T>
T checked(const T& value, Bool condition, Real shown, const Rule& rule, Place place) {
  Tracer& t = Tracer::at(place);
  return t.wrap<T>(t.check(t.node(value), t.node(condition), t.node(shown), rule));
}

Real attached(Real value, std::span<const Partial> partials, bool are_exact) {
  Tracer& t = Tracer::current();
  Id result = t.b.make(Op::stop_gradient, {t.node(value)});
  for (const Partial& p : partials) {
    const Id slope = are_exact ? t.b.make(Op::exact_slope, {t.node(p.derivative)}) : t.node(p.derivative);
    result = t.b.make(Op::attach, {result, t.node(p.input), slope});
  }
  return t.wrap<Real>(result);
}

/// Marks x as clamped at this edge wherever the log of its distance from there is below `floor`.
Id mark_clamped(Id x, Real log_distance, double floor, ir::CheckInfo::Kind edge) {
  Tracer& t = Tracer::current();
  const Id is_free = t.b.make(Op::either, {t.node(!(log_distance < floor)), t.b.make(Op::invert, {t.running})});
  const int number = ir::append(t.b.edit_symbols().checks, {.place = t.b.place, .kind = edge});
  return t.b.make(Op::checked, {x, is_free, t.b.constant(0)}, ir::with::check(number));
}

Id mark_clamped_at_zero(Id x, Real log_x) {
  return mark_clamped(x, log_x, traced_precision() == Precision::float32 ? -87 : -708,
                      ir::CheckInfo::Kind::clamped_at_zero);
}

}  // namespace

Real standard_uniform() { return noise<Real>(false, 1); }
Vector standard_uniform(int size) { return noise<Vector>(false, size); }
Real standard_normal() { return noise<Real>(true, 1); }
Vector standard_normal(int size) { return noise<Vector>(true, size); }

Precision traced_precision() { return Tracer::current().b.symbols().precision; }

bool detail::is_unbounded(Real x) {
  Tracer& t = Tracer::current();
  const ir::Node& node = t.b[t.node(x)];
  return node.op == Op::constant && std::isinf(node.value);
}

Real custom_derivative(Real value, std::initializer_list<Partial> partials) { return attached(value, partials, false); }

Real trace::with_partials(Real value, const std::vector<Partial>& partials) { return attached(value, partials, false); }

Real implicit::value(Real found, const std::function<std::vector<Partial>(Real)>& partials_at) {
  const Real first_order = attached(found, partials_at(found), false);
  return Tracer::current().second_order ? attached(found, partials_at(first_order), true) : first_order;
}

Real with_exact_logs(Real x, const ExactLogs& logs) {
  Tracer& t = Tracer::current();
  Id marked = logs.of_x ? mark_clamped_at_zero(t.node(x), *logs.of_x) : t.node(x);
  const double log_epsilon = traced_precision() == Precision::float32 ? -16 : -36;
  for (const auto& side : {logs.of_one_minus_x, logs.of_one_plus_x}) {
    if (side) marked = mark_clamped(marked, *side, log_epsilon, ir::CheckInfo::Kind::clamped_at_one);
  }
  const auto node = [&](const std::optional<Real>& log) { return log ? t.node(*log) : marked; };
  return t.wrap<Real>(
      t.b.make(Op::has_logs, {marked, node(logs.of_x), node(logs.of_one_minus_x), node(logs.of_one_plus_x)}));
}

Vector with_exact_logs(const Vector& x, const Vector& log_x) {
  Tracer& t = Tracer::current();
  t.require_same_size("with_exact_logs", x.size(), log_x.size());
  const Id marked = mark_clamped_at_zero(t.node(x), min(log_x));
  return t.wrap<Vector>(t.b.make(Op::has_logs, {marked, t.node(log_x), marked, marked}));
}

Real require(Real value, Bool condition, Real shown, const Rule& rule, Place place) {
  return checked(value, condition, shown, rule, place);
}
Int require(Int value, Bool condition, Real shown, const Rule& rule, Place place) {
  return checked(value, condition, shown, rule, place);
}
Vector require(const Vector& value, Bool condition, Real shown, const Rule& rule, Place place) {
  return checked(value, condition, shown, rule, place);
}

void warn_unless(Bool condition, const std::string& warning, Place place) {
  Tracer& t = Tracer::at(place);
  if (t.b.graph().is_constant(t.node(condition), 1)) return;
  const Id broken = t.masked(t.b.select(t.node(condition), t.b.constant(0), t.b.constant(1)));
  const int tally = t.b.edit_symbols().tally_for(fmt::format("{}: {}", t.b.place.text(), warning));
  t.b.make(Op::tally, {broken}, ir::with::tally(tally));
}

Real restrict_to_support(Bool inside, Real log_prob, Place place) {
  Tracer& t = Tracer::at(place);
  const Id impossible = t.b.constant(-std::numeric_limits<double>::infinity());
  return t.wrap<Real>(
      t.b.make(Op::select, {t.node(inside), t.node(log_prob), impossible}, ir::with::seam(ir::Seam::support)));
}

}  // namespace montegrad
