#include "host/ir/rewriter.hpp"

#include "host/ir/operands.hpp"

namespace montegrad::ir {

Rewriter::Rewriter(const Graph& graph, Builder::Mode mode)
    : in(graph),
      live(find_live(graph)),
      stage(find_stages(graph, live)),
      out(graph.symbols, mode),
      now(graph.size(), none) {}

Graph Rewriter::run() {
  out.reserve(in.size());
  copy_top_level();
  finish();
  return std::move(out).finish();
}

void Rewriter::copy_top_level() {
  for (const bool hoisted : {true, false}) {
    for (const Id id : in.loops[top].body) {
      if ((stage[id] == Stage::run) == hoisted) copy_node(id);
    }
  }
}

void Rewriter::copy_nodes(const std::vector<Id>& ids) {
  for (const Id id : ids) copy_node(id);
}

void Rewriter::copy_node(Id id) {
  if (!live[id]) return;
  out.place = in[id].place;
  now[id] = rewrite(id);
}

std::vector<Id> Rewriter::operands_of(Id id) {
  std::vector<Id> operands(in[id].operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) operands[k] = operand(id, k);
  return operands;
}

Id Rewriter::recall(Id id, Id loop_node, Id step) {
  const bool left_the_loop = out[id].region != out[loop_node].loop();
  return left_the_loop ? id : out.make(Op::recall, {id, loop_node, step});
}

Id Rewriter::instance(LoopId loop, LoopId outer) {
  if (loop == outer) return out.integer(0);
  return out.affine(instance(in.loops[loop].parent, outer), in.loops[loop].count, now[in.loops[loop].index]);
}

Id Rewriter::copy(Id id) {
  const Node& node = in[id];
  if (node.op == Op::loop) return copy_loop(node.loop());
  if (node.op != Op::recall) return out.remake(node, operands_of(id));
  const auto [value, loop, step] = node.as<Recall>();
  return recall(now[value], now[loop], now[step]);
}

Id Rewriter::copy_loop(LoopId id) {
  const Loop& loop = in.loops[id];
  now[loop.index] = out.open_loop(loop.count, loop.trips == none ? none : now[loop.trips]);
  for (const Id carried : loop.carried) {
    if (live[carried] && !carries_itself(carried)) now[carried] = out.carry(operand(carried, 0));
  }
  begin_body(id);
  copy_nodes(loop.body);
  for (const Id carried : loop.carried) {
    if (live[carried] && !carries_itself(carried)) out.set_next(now[carried], operand(carried, 1));
  }
  end_body(id);
  const Id node = out.close_loop(loop.running == none ? none : now[loop.running]);
  after_loop(id);
  return node;
}

}  // namespace montegrad::ir
