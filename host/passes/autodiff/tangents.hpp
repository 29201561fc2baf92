#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Forward mode for one loop: it carries the derivative of its state in each value that flows into it, and so
/// needs no tape.
class LoopTangents {
 public:
  /// Nothing, unless the loop differentiates scalars alone and at most `limit` (up to 64) values flow in.
  static std::optional<LoopTangents> plan(const Graph& graph, LoopId loop, const Flags& active, int limit);

  /// Adds the tangents to a copy of the loop that is still open.
  void emit(Builder& out, const std::vector<Id>& now);

  /// The nodes that flow in.
  const std::vector<Id>& inputs() const { return inputs_; }
  /// Once the copy is closed: the derivative in input `k` of a carried value's result, or `none` for zero.
  Id of_result(Builder& out, Id carried, std::size_t k) const;
  /// The same for the sum of the loop's costs.
  Id of_costs(Builder& out, int objective, std::size_t k) const { return of_result(out, costs_key(objective), k); }

 private:
  LoopTangents(const Graph& graph, LoopId loop, const Flags& active) : graph_(&graph), active_(&active), loop_(loop) {}
  static Id costs_key(int objective) { return -1 - objective; }
  void find_reach();
  void emit_direction(Builder& out, const std::vector<Id>& now, std::size_t k);

  const Graph* graph_;
  const Flags* active_;
  LoopId loop_;
  std::vector<Id> inputs_;
  std::map<Id, std::uint64_t> reach_;                 // which inputs each node depends on
  std::map<std::pair<Id, std::size_t>, Id> carried_;  // tangents, by carried value or costs_key, and input
};

}  // namespace montegrad::passes
