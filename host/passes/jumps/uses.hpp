#pragma once

#include <unordered_set>

#include "host/passes/jumps/thresholds.hpp"

namespace montegrad::passes::jumps {

/// What a replay reads to compute a node: a jump's form, and of a mark only its value.
std::vector<Id> replay_inputs(const Sketch& s, const Forms& forms, Id id);

/// How the costs depend on the thresholds.
class Uses {
 public:
  Uses(Sketch& sketch, const Forms& forms);

  /// Those that some cost depends on, operands first.
  const std::vector<Id>& thresholds() const { return thresholds_; }
  std::unordered_set<Id> downstream_of(std::vector<Id> sources) const;
  /// The innermost region that holds a threshold's pivot, and all that its outcome changes.
  LoopId scope_of(Id threshold, const Pivot& pivot) const;
  /// False where the outcome cannot matter, wherever the pivot is.
  Id guard_of(Id threshold, Responses& responses) const;
  /// Whether only the last step of this loop around it matters.
  bool needs_last_step_alone(Id threshold, LoopId loop) const;

 private:
  /// Conditions that must all hold for a value to matter, the nearest first.
  using Guards = std::vector<std::pair<Id, bool>>;

  void find_guards(const std::vector<Id>& order);
  void find_escapes(const std::vector<Id>& order);
  Id is_last_step(LoopId loop) const;

  Sketch& s_;
  const Forms& forms_;
  std::vector<Id> thresholds_;
  std::vector<std::vector<Id>> users_;
  std::vector<std::optional<Guards>> guards_;
  std::vector<int> escapes_to_;  // the least depth of a region that the value affects beyond one of its steps
};

}  // namespace montegrad::passes::jumps
