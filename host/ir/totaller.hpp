#pragma once

#include "host/ir/rewriter.hpp"

namespace montegrad::ir {

/// A pass that keeps running totals, which it carries through every loop of the samples.
class Totaller : public Rewriter {
 protected:
  Totaller(const Graph& graph, int count) : Rewriter(graph, Builder::Mode::trace), totals(count, out.constant(0)) {}

  void add_to(int total, Id term) { totals[total] = totals[total] == zero ? term : out.add(totals[total], term); }

  void begin_body(LoopId loop) override;
  void end_body(LoopId loop) override;
  void after_loop(LoopId loop) override;

  std::vector<Id> totals;
  const Id zero = out.constant(0);

 private:
  bool is_sampled(LoopId loop) const { return stage[in.loops[loop].node] == Stage::sample; }

  std::vector<std::vector<Id>> carried_;
};

}  // namespace montegrad::ir
