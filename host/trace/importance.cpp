#include "montegrad/importance.hpp"

#include "host/trace/tracer.hpp"
#include "montegrad/jumps.hpp"

namespace montegrad {

void detail::add_log_weight(Real log_weight, const StateRefs& value, const Support& target, const Support& proposal,
                            const std::function<Bool(Int)>& is_missed, Place place) {
  trace::Tracer& t = trace::Tracer::at(place);
  if (t.sampling != ir::none)
    t.fail("importance::sample was called inside a draw(); it must be outside. Call it in the model.");
  if (t.keeps_costs)
    t.fail("importance::sample was called inside a function of vi; its weight would be lost. Call it outside.");
  if (target.discrete != proposal.discrete) {
    t.fail(
        "importance::sample: one of the target and the proposal is discrete, and the other is not; their densities "
        "have no ratio. Choose a proposal of the target's kind.");
  }
  const char* remedy = "Widen the proposal: what it never draws would be missing from the result.";
  log_weight =
      require(log_weight, proposal.low <= target.low, proposal.low,
              {"importance::sample: the low end of the proposal's support", "at most the target's", remedy}, place);
  log_weight =
      require(log_weight, proposal.high >= target.high, proposal.high,
              {"importance::sample: the high end of the proposal's support", "at least the target's", remedy}, place);
  if (is_missed && target.outcomes > 0) {
    const Real missed =
        sum(target.outcomes, [&](Int k) { return select(is_missed(k), Real(1), Real(0), place); }, place);
    log_weight = require(
        log_weight, missed < 1, missed,
        {"importance::sample: the number of the target's outcomes that the proposal cannot draw", "0", remedy}, place);
  }
  const auto [handle, type] = Access::handles(value).front();
  t.b.make(ir::Op::log_weight, {t.masked(t.node(log_weight)), t.node(*handle, static_cast<ir::Type>(type))});
}

}  // namespace montegrad
