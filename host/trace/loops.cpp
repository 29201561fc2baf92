#include "montegrad/loops.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/ir/limits.hpp"
#include "host/ir/matrices.hpp"
#include "host/trace/tracer.hpp"
#include "host/trace/variables.hpp"

namespace montegrad {

using trace::Id;
using trace::Op;
using trace::Tracer;
using trace::Type;

namespace detail {

void StateRefs::add(Real& value) { handles_.emplace_back(&Access::handle(value), static_cast<int>(Type::real)); }
void StateRefs::add(Int& value) { handles_.emplace_back(&Access::handle(value), static_cast<int>(Type::integer)); }
void StateRefs::add(Bool& value) { handles_.emplace_back(&Access::handle(value), static_cast<int>(Type::boolean)); }
void StateRefs::add(Vector& value) { handles_.emplace_back(&Access::handle(value), static_cast<int>(Type::real)); }
void StateRefs::add(Matrix& value) { add(Access::elements(value)); }

namespace {

std::vector<Id> read(Tracer& t, const StateRefs& state) {
  std::vector<Id> ids;
  for (const auto& [handle, type] : Access::handles(state)) ids.push_back(t.node(*handle, static_cast<Type>(type)));
  return ids;
}

void write(const Tracer& t, const StateRefs& state, const std::vector<Id>& ids) {
  for (std::size_t k = 0; k < ids.size(); ++k) *Access::handles(state)[k].first = t.handle(ids[k]);
}

Id carry_total(ir::Builder& b, Id term) {
  if (term == ir::none) return ir::none;
  const Id total = b.carry(b.constant(0));
  b.set_next(total, b.add(total, term));
  return total;
}

/// The model may catch what a body threw, and go on. With no result and no cost, the loop is then as good as never
/// made.
void abandon_loop(Tracer& t, Id first_node, Place place) {
  if (t.abandoned_loop) return;
  t.abandoned_loop = place;
  const auto made = std::span(t.b.graph().nodes).subspan(first_node);
  if (t.b.graph().size() >= ir::limits::traced_operations || std::ranges::count(made, Op::cost, &ir::Node::op) > 0)
    return;
  t.b.close_loop();
  t.abandoned_loop.reset();
}

}  // namespace

void trace_loop(int steps, const StateRefs& state, const std::function<void(Int)>& step,
                const std::function<Bool()>& done, Place place) {
  Tracer& t = Tracer::at(place);
  ir::Builder& b = t.b;
  if (steps < 0) t.fail(fmt::format("a loop has {} steps; the count must not be negative. Check it.", steps));
  if (b.graph().loops[b.current_loop()].depth >= ir::limits::loop_depth) {
    t.fail(fmt::format("loops are nested more than {} deep, which is the limit. Merge some.", ir::limits::loop_depth));
  }
  if (steps == 0) return;

  const auto still_running = [&] { return b.make(Op::both, {t.running, t.node(!done())}); };
  const Id outer_running = t.running;
  const bool outer_rejection = t.in_rejection;
  const Id starts = done ? still_running() : ir::none;
  std::vector<Id> carried = read(t, state);

  bool leaks = false;
  Tracer::Totals of_steps;
  const auto trace_body = [&] {
    trace::VariableWatch variables;
    for (const auto& [handle, type] : Access::handles(state)) variables.allow(handle);
    const Id index = b.open_loop(steps);
    for (Id& id : carried) id = b.carry(id);
    if (done) {
      t.running = b.carry(starts);
      t.in_rejection = t.sampling != ir::none;
    }
    write(t, state, carried);
    const trace::Scoped in_step(t.totals, {});
    step(t.wrap<Int>(index));
    of_steps = {carry_total(b, t.totals.costs), carry_total(b, t.totals.scores)};

    const std::vector<Id> next = read(t, state);
    if (done) b.set_next(t.running, still_running());
    Tracer::at(place);
    for (std::size_t k = 0; k < carried.size(); ++k) {
      t.require_same_size("fold, for its state before and after a step,", b[carried[k]].length, b[next[k]].length);
      b.set_next(carried[k], done ? b.select(t.running, next[k], carried[k], t.jump_seam()) : next[k]);
    }
    b.close_loop(done ? t.running : ir::none);
    leaks = variables.saw_an_update() && steps > 1;
  };
  const auto leave = [&] {
    t.running = outer_running;
    t.in_rejection = outer_rejection;
  };
  const Id first_node = b.graph().size();
  try {
    trace_body();
  } catch (...) {
    leave();
    abandon_loop(t, first_node, place);
    throw;
  }
  leave();
  warn_unless(!leaks,
              "this loop's body updates a variable from outside it, but a body is traced once, so the update happens "
              "once and not at every step. Carry the variable in the state of fold.",
              place);

  if (of_steps.costs != ir::none) t.add_to(t.totals.costs, b.result(of_steps.costs));
  if (of_steps.scores != ir::none) t.add_to(t.totals.scores, b.result(of_steps.scores));
  for (Id& id : carried) id = b.result(id);
  write(t, state, carried);
}

}  // namespace detail

std::vector<Vector> trace::stack_each(int count, const std::function<std::vector<Vector>(Int)>& rows_at, Place place) {
  Tracer& t = Tracer::at(place);
  std::vector<Id> carried;
  std::tuple<> no_state;
  const auto step = [&](Int i) {
    for (const Vector& row : rows_at(i)) carried.push_back(ir::carry_rows(t.b, t.node(row), count));
  };
  detail::trace_loop(count, detail::StateRefs(no_state), step, {}, place);
  std::vector<Vector> stacked;
  stacked.reserve(carried.size());
  for (const Id rows : carried) stacked.push_back(t.wrap<Vector>(t.b.result(rows)));
  return stacked;
}

Real sum(int count, const std::function<Real(Int)>& body, Place place) {
  return fold(count, 0.0, [&](Int i, Real total) { return total + body(i); }, place);
}

Vector tabulate(int size, const std::function<Real(Int)>& body, Place place) {
  Tracer& t = Tracer::at(place);
  const auto fill = [&](Int i, const Vector& filled) {
    const Id element = t.node(body(i));
    return t.wrap<Vector>(t.b.make(Op::scatter_add, {t.node(filled), t.node(i), element}, ir::with::stride(1)));
  };
  return fold(size, Vector::filled(size, 0), fill, place);
}

}  // namespace montegrad
