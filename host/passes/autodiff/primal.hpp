#pragma once

#include <optional>

#include "host/ir/rewriter.hpp"
#include "host/passes/autodiff/tangents.hpp"
#include "host/passes/autodiff/totals.hpp"

namespace montegrad::passes {

/// What a back end prefers. Any choice gives the same gradient, up to rounding.
struct LoopCosts {
  int max_tangents = 0;         // values flowing into a recurrence, up to which forward mode beats a tape
  bool tape_functions = false;  // whether reading exp(x) from a tape beats computing it again
  int longest_tape = 0;         // in elements, up to which that holds for arrays too
};

/// The forward half of differentiation. It copies the graph without its marks, sums the costs, and decides how
/// each loop is to be differentiated.
class Primal : public ir::Rewriter {
 protected:
  Primal(const Graph& graph, const LoopCosts& costs);

  enum class Strategy : std::uint8_t {
    skip,      // nothing in it has a derivative
    replay,    // it only adds to its state, so its steps are run again, in order, with no tape
    tangents,  // see LoopTangents
    tape,      // its state is recorded, and its steps are run again from last to first
  };

  Id rewrite(Id id) override;
  void end_body(LoopId loop) override;

  /// Opens a loop that revisits each step of `loop`, and points `now` at the values of the step at hand. With
  /// `with_effects`, it also makes the effects that the first copy left to it.
  void open_revisit(LoopId loop, bool with_effects);

  const Flags active;
  const Flags is_sum;
  std::vector<Strategy> strategy;
  std::vector<std::optional<LoopTangents>> tangents;
  Totals totals;

 private:
  Id rewrite_effect(Id id);
  /// A replayed loop makes its effects in the replay, so that the first copy can often be dropped.
  bool defers_effects(LoopId loop) const;
  bool is_worth_taping(const Node& node) const;

  LoopCosts costs_;
  bool with_effects_ = true;
};

}  // namespace montegrad::passes
