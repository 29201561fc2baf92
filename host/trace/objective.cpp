#include "montegrad/objective.hpp"

#include "host/trace/tracer.hpp"

namespace montegrad {

using trace::Op;
using trace::Tracer;

void add_cost(Real cost) {
  Tracer& t = Tracer::current();
  t.b.make(Op::cost, {t.masked(t.node(t.cost_scale == 1 ? cost : t.cost_scale * cost))}, ir::with::objective(0));
}

void add_control(Real value, Real mean, Place place) {
  Tracer& t = Tracer::at(place);
  if (t.b.current_loop() != ir::top) {
    t.fail("add_control was called inside a loop; it must be outside. Carry the value out in the loop's state.");
  }
  t.b.make(Op::cost, {t.node(value - mean)}, ir::with::objective(t.b.symbols().objectives()));
  t.b.edit_symbols().controls.push_back(place);
}

}  // namespace montegrad
