#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Forward mode for a whole graph: builds, beside a value, its rate of change along one step in the inputs.
class Rates {
 public:
  /// It builds the rates of the nodes that are `followed`. `now` maps the graph to its copy in `out`.
  Rates(const Graph& graph, Flags followed, Builder& out, const std::vector<Id>& now);
  Rates(const Rates&) = delete;
  Rates& operator=(const Rates&) = delete;
  virtual ~Rates() = default;

  /// For each element, or one for all.
  Id of(Id id) const { return rate_[id]; }
  bool moves(Id id) const { return rate_[id] != zero_; }
  /// Call it for each node once that has been copied, and the next two at the ends of each loop's body.
  void follow(Id id);
  void begin_body(LoopId loop);
  void end_body(LoopId loop);

 protected:
  virtual Id of_input(const Node& input) = 0;
  virtual Id find(Id id);
  /// If it gives a rate, the loop does not carry one.
  virtual Id in_place_of_carrying(Id /*carried*/) { return none; }
  Id in_full(Id id) { return out_.expand(rate_[id], in_[id].length); }

  const Graph& in_;
  Builder& out_;
  const std::vector<Id>& now_;
  const Id zero_;

 private:
  Id of_product(const Node& node);
  Id of_row_max(Id id);
  Id by_chain_rule(Id id);

  Flags followed_, parametric_, is_carried_;
  std::vector<Id> rate_;
};

/// The nodes on a path of derivatives from one that `is_source(id)` accepts to an effect.
template <class Source>
Flags find_active_from(const Graph& graph, Source is_source) {
  const auto has_slope = [&](const Node& node, std::size_t k) { return is_differentiable(graph, node, k); };
  const Flags moved = ir::find_downstream(graph, is_source, has_slope);
  return ir::find_upstream(
      graph, [&](Id id) { return moved[id] && ir::is_effect(graph[id].op); },
      [&](const Node& node, std::size_t k) { return moved[node[k]] && has_slope(node, k); });
}

}  // namespace montegrad::passes
