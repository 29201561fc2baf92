#pragma once

#include "host/passes/autodiff/rates.hpp"

namespace montegrad::passes {

/// The values that a parameter moves other than through a draw. Only these need a rule for a single point: a continuous
/// draw is never exactly at one, unless it has been multiplied by 0.
Flags find_moved(const Graph& graph);

/// Builds, beside a value, its rate of change along one fixed step in the parameters. The step lowers each element by
/// its own irregular amount, so a rate is 0 only where the whole gradient is.
class Direction : public Rates {
 public:
  /// It builds the rates of the nodes that are `wanted`. A node that is `free` is given a rate of its own, in place of
  /// one that would be dear to compute.
  Direction(const Graph& graph, const Flags& wanted, Flags free, Builder& out, const std::vector<Id>& now);

 private:
  Id find(Id id) override;
  Id of_input(const Node& input) override;
  Id in_place_of_carrying(Id carried) override;
  Id of_extreme(const Node& node);

  Flags free_;
};

}  // namespace montegrad::passes
