#pragma once

#include <unordered_map>

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// Makes graphs. A pure node is simplified, shared with an equal one, and put in the outermost region that has
/// its operands, so common subexpressions and loop invariants need no pass of their own.
class Builder {
 public:
  /// A trace keeps the shape in which it was written, which the analysis of jumps and checks relies on.
  enum class Mode : std::uint8_t { trace, optimise };

  Builder(std::shared_ptr<const Symbols> symbols, Mode mode);
  /// Goes on from a finished graph.
  Builder(Graph graph, Mode mode);

  const Graph& graph() const { return graph_; }
  const Symbols& symbols() const { return *graph_.symbols; }
  /// The first call copies them, so the graph that they came from never changes.
  Symbols& edit_symbols();
  /// Valid until the next node is added.
  const Node& operator[](Id id) const { return graph_[id]; }
  void reserve(int nodes);
  Graph finish() &&;

  /// The type and length of the node follow from the operands.
  Id make(Op op, std::vector<Id> operands, Attribute attribute = {});
  /// For leaves and loads, whose shape does not follow.
  Id make(Op op, Type type, int length, std::vector<Id> operands, Attribute attribute);
  /// The same operation on other operands.
  Id remake(const Node& like, std::vector<Id> operands);

  Id constant(double value, Type type = Type::real);
  Id integer(int value) { return constant(value, Type::integer); }
  Id boolean(bool value) { return constant(value ? 1 : 0, Type::boolean); }
  Id table(std::vector<double> values, Type type = Type::real);
  Id zeros(int length) { return make(Op::repeat, {constant(0)}, with::width(length)); }
  /// A scalar repeated to `length`; an array unchanged.
  Id expand(Id id, int length) { return graph_[id].length == length ? id : repeat(id, length); }
  Id repeat(Id array, int width) { return make(Op::repeat, {array}, with::width(width)); }
  Id load(Id array, Id index, int stride, int length);
  Id sum(Id array) { return make(Op::row_sum, {array}, with::width(graph_[array].length)); }
  Id add(Id a, Id b) { return make(Op::add, {a, b}); }
  Id sub(Id a, Id b) { return make(Op::sub, {a, b}); }
  Id mul(Id a, Id b) { return make(Op::mul, {a, b}); }
  Id div(Id a, Id b) { return make(Op::div, {a, b}); }
  Id neg(Id a) { return make(Op::neg, {a}); }
  Id select(Id condition, Id a, Id b, Seam seam = Seam::smooth) {
    return make(Op::select, {condition, a, b}, with::seam(seam));
  }
  Id is_odd_sample();
  /// Fresh noise for each step of the current loops. It gives `site` its packing and its own range of quads, and
  /// returns `none` if too few are left.
  Id noise(NoiseSite site, int length);
  /// index * stride + offset
  Id affine(Id index, int stride, Id offset);

  /// Starts a loop inside the current one, and returns its index.
  Id open_loop(int count, Id trips = none);
  /// A new value of the current loop. It keeps its first value unless `set_next` is called.
  Id carry(Id first);
  void set_next(Id carried, Id next);
  void settle(const LongSum& sum) { graph_.loops[current_].long_sums.push_back(sum); }
  Id close_loop(Id running = none);
  Id result(Id carried);
  LoopId current_loop() const { return current_; }

  /// Stamped on new nodes, for messages.
  Place place;

 protected:
  // These leave nodes out of order, which `finish` refuses.
  void reopen(LoopId loop) { current_ = loop; }
  void set_first(Id carried, Id first) { graph_.nodes[carried].operands[0] = first; }
  void set_running(LoopId loop, Id running);

 private:
  Id intern(Node node);
  Id append_node(Node node);
  LoopId region_for(const Node& node) const;

  Graph graph_;
  std::shared_ptr<Symbols> own_symbols_;
  Mode mode_;
  LoopId current_ = top;
  std::unordered_multimap<std::size_t, Id> by_hash_;
};

}  // namespace montegrad::ir
