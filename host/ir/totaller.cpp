#include "host/ir/totaller.hpp"

namespace montegrad::ir {

void Totaller::begin_body(LoopId loop) {
  if (!is_sampled(loop)) return;
  for (Id& total : totals) total = out.carry(total);
  carried_.push_back(totals);
}

void Totaller::end_body(LoopId loop) {
  for (std::size_t k = 0; is_sampled(loop) && k < totals.size(); ++k) out.set_next(carried_.back()[k], totals[k]);
}

void Totaller::after_loop(LoopId loop) {
  if (!is_sampled(loop)) return;
  for (std::size_t k = 0; k < totals.size(); ++k) {
    const Id carried = carried_.back()[k];
    totals[k] = totals[k] == carried ? out[carried][0] : out.result(carried);
  }
  carried_.pop_back();
}

}  // namespace montegrad::ir
