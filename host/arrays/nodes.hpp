#pragma once

#include "host/arrays/lower.hpp"

namespace montegrad::arrays {

/// Writes the instructions of the nodes that are neither loops nor sums. A node's value is a view, so a load at an
/// index that is affine in the loop counters, a repeat and a recall all cost nothing.
class NodeWriter {
 protected:
  NodeWriter(const Lowering& shared, Buffers& buffers, ir::Stage stage, const Tile& tile);

  void write_node(ir::Id id);
  const View& value(ir::Id id);
  /// Whether `user` may overwrite the buffer of `id`.
  bool may_take(ir::Id id, ir::Id user) const;
  /// A buffer with all of the domain, which starts as `id`.
  View own_copy(ir::Id id, bool may_be_taken);
  /// The same view, from the first sample that counts.
  View counted(View view) const;
  Shape counted_domain(Size length) const { return {tile.end - tile.begin, w.steps, length, 1}; }
  View external(Buffer::Home home, Size length, Size place = 0);

  const Lowering& shared;
  const ir::Schedule& s;
  const ir::Stage stage;
  const Tile tile;
  Writer w;
  std::map<ir::Id, View> values;
  /// A tape's view is that of its first step. The next is `inner` elements on.
  std::map<ir::Id, View> tapes;
  /// The nodes whose buffer may be overwritten in place, and so must never be aliased.
  ir::Flags is_owner;

 private:
  View leaf(ir::Id id);
  View elementwise(ir::Id id);
  std::optional<View> affine(const ir::Node& node);
  View array(ir::Id id);
  View across_samples(const ir::Node& node);
  View random(const ir::Node& node);
  View load(const ir::Node& node);
  View search(const ir::Node& node);
  View product(const ir::Node& node);
};

}  // namespace montegrad::arrays
