#pragma once

#include "host/ir/analysis.hpp"
#include "host/ir/builder.hpp"

namespace montegrad::ir {

/// The base of every pass: copies the live part of a graph through a Builder. What depends on inputs alone is
/// copied first, so a pass may use it anywhere.
class Rewriter {
 public:
  explicit Rewriter(const Graph& graph, Builder::Mode mode = Builder::Mode::optimise);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  Graph run();

 protected:
  /// The new node that stands for `id`.
  virtual Id rewrite(Id id) { return copy(id); }
  /// The new node that stands for operand `k` of `user`.
  virtual Id operand(Id user, std::size_t k) { return now[in[user][k]]; }
  /// Called inside the new loop, before and after its body, and then once it is closed.
  virtual void begin_body(LoopId /*loop*/) {}
  virtual void end_body(LoopId /*loop*/) {}
  virtual void after_loop(LoopId /*loop*/) {}
  virtual void finish() {}
  /// Whether the pass makes the new form of a carried value, in `begin_body` and `end_body`.
  virtual bool carries_itself(Id /*carried*/) const { return false; }

  Id copy(Id id);
  std::vector<Id> operands_of(Id id);
  /// The value of `id` at one step of a finished loop.
  Id recall(Id id, Id loop_node, Id step);
  /// The number of the step at hand, among all that `loop` takes in one step of `outer`.
  Id instance(LoopId loop, LoopId outer = top);
  /// Rewrites it if it is live. What that makes has its place.
  void copy_node(Id id);
  void copy_nodes(const std::vector<Id>& ids);
  virtual void copy_top_level();

  const Graph& in;
  const Flags live;
  const std::vector<Stage> stage;
  Builder out;
  std::vector<Id> now;  // the latest copy of each node

 private:
  Id copy_loop(LoopId id);
};

}  // namespace montegrad::ir
