#include "montegrad/objective.hpp"

#include "host/trace/tracer.hpp"

namespace montegrad {

using trace::Op;
using trace::Tracer;

void add_cost(Real cost) {
  Tracer& t = Tracer::current();
  const ir::Id term = t.masked(t.node(t.cost_scale == 1 ? cost : t.cost_scale * cost));
  if (t.keeps_costs) return t.add_to(t.totals.costs, term);
  t.b.make(Op::cost, {term}, ir::with::objective(0));
}

Real trace::total_of(const std::function<void()>& body) {
  Tracer& t = Tracer::current();
  const Scoped keeping(t.keeps_costs, true);
  const Scoped unscaled(t.cost_scale, 1);
  const Scoped own(t.totals.costs, ir::none);
  body();
  return t.totals.costs == ir::none ? Real(0) : t.wrap<Real>(t.totals.costs);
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
