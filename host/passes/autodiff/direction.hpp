#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// The values that a parameter moves other than through a draw. Only these need a rule for a single point: a continuous
/// draw is never exactly at one, unless it has been multiplied by 0.
Flags find_moved(const Graph& graph);

/// Builds, beside a value, its rate of change along one fixed step in the parameters. The step lowers each element by
/// its own irregular amount, so a rate is 0 only where the whole gradient is.
class Direction {
 public:
  /// It builds the rates of the nodes that are `wanted`. A node that is `free` is given a rate of its own, in place of
  /// one that would be dear to compute. `now` maps the graph to its copy in `out`.
  Direction(const Graph& graph, const Flags& wanted, Flags free, Builder& out, const std::vector<Id>& now);

  /// For each element, or one for all.
  Id of(Id id) const { return rate_[id]; }
  /// Call it for each node once that has been copied, and the next two at the ends of each loop's body.
  void follow(Id id);
  void begin_body(LoopId loop);
  void end_body(LoopId loop);

 private:
  Id find(Id id);
  Id of_input(const Node& input);
  Id of_extreme(const Node& node);
  Id of_product(const Node& node);
  Id in_full(Id id) { return out_.expand(rate_[id], in_[id].length); }

  const Graph& in_;
  Flags free_, followed_;
  Builder& out_;
  const std::vector<Id>& now_;
  Id zero_;
  std::vector<Id> rate_;
};

}  // namespace montegrad::passes
