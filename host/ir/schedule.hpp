#pragma once

#include <array>

#include "host/ir/analysis.hpp"

namespace montegrad::ir {

/// A finished graph with what back ends need to know to run it. Its regions list live nodes only.
struct Schedule {
  explicit Schedule(Graph finished);

  const Node& operator[](Id id) const { return graph[id]; }
  const Symbols& symbols() const { return *graph.symbols; }
  const std::vector<Id>& nodes_of(Stage which) const { return top_level.at(static_cast<std::size_t>(which)); }
  /// The values from Stage::run that a later stage reads.
  const std::vector<Id>& uniforms_of(Stage which) const { return uniforms.at(static_cast<std::size_t>(which)); }
  /// The elements that one sample stores for a node's tape.
  std::int64_t tape_length(Id id) const {
    return recorded[id] ? std::int64_t{graph[id].length} * graph.loops[graph[id].region].count : 0;
  }
  /// Whether `user` is the last to read `id`, and runs no more often, so that it may overwrite it.
  bool dies_at(Id id, Id user) const { return last_use[id] == user && graph[id].region == graph[user].region; }

  Graph graph;
  Flags live;
  std::vector<Stage> stage;
  std::array<std::vector<Id>, 3> top_level;
  std::array<std::vector<Id>, 3> uniforms;
  /// Differs between the samples, or the batches, at hand. The others are inputs, or follow from inputs and loop
  /// indices.
  Flags per_lane;
  /// Named by a `recall`, so its loop keeps its value at every step.
  Flags recorded;
  /// The last reader in the node's own region, where a loop reads for its body. A loop's own node reads the next
  /// values of what it carries.
  std::vector<Id> last_use;
  /// For sin or softplus, the cos or sigmoid of the same operand, and the reverse: they share most of their work.
  std::vector<Id> twin;
};

/// The model cannot run with a lane for each sample, though it may as arrays.
class TooLargeForLanes : public Error {
  using Error::Error;
};

/// Throws that if a sample needs more than `limit` bytes of arrays and tape.
void require_sample_memory(std::int64_t bytes, std::int64_t limit, const char* device);

}  // namespace montegrad::ir
