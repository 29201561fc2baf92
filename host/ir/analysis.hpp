// Facts about a graph that several passes need.
#pragma once

#include <utility>

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// When a node is computed: once a run, in every sample, or once a batch from that batch's totals.
enum class Stage : std::uint8_t { run, sample, batch };

/// The nodes that some effect needs.
Flags find_live(const Graph& graph);

/// A loop has one stage, that of its latest node.
std::vector<Stage> find_stages(const Graph& graph, const Flags& live);

/// How many live nodes name each node as an operand.
std::vector<int> count_uses(const Graph& graph, const Flags& live);

/// Stands for every input whose number is the same modulo 64.
constexpr std::uint64_t bit_of_input(std::size_t number) { return std::uint64_t{1} << number % 64; }

/// The bits of the inputs that each node of the run stage depends on. A loop has those of all its nodes.
std::vector<std::uint64_t> find_inputs_read(const Graph& graph, const Flags& live, const std::vector<Stage>& stage);

/// Calls `visit(id)`, which says whether it changed anything, until it no longer does. Loops need the repeats.
template <class Visit>
void forward_to_fixpoint(const Graph& graph, Visit visit) {
  for (bool changed = true; changed; changed = changed && graph.loops.size() > 1) {
    changed = false;
    for (Id id = 0; id < graph.size(); ++id) changed = visit(id) || changed;
  }
}

template <class Visit>
void backward_to_fixpoint(const Graph& graph, Visit visit) {
  forward_to_fixpoint(graph, [&](Id id) { return visit(graph.size() - 1 - id); });
}

/// Sets a flag, and says whether it was clear.
inline bool raise(Flags& flags, Id id) { return !std::exchange(flags[id], 1); }

/// The nodes that `is_source(id)` accepts, and all that they reach through edges that `follows(node, k)` accepts.
template <class Source, class Edge>
Flags find_downstream(const Graph& graph, Source is_source, Edge follows) {
  Flags reached(graph.size());
  forward_to_fixpoint(graph, [&](Id id) {
    const Node& node = graph[id];
    bool found = is_source(id);
    for (std::size_t k = 0; k < node.operands.size() && !found; ++k) found = reached[node[k]] && follows(node, k);
    return found && raise(reached, id);
  });
  return reached;
}

/// The same, against the edges.
template <class Sink, class Edge>
Flags find_upstream(const Graph& graph, Sink is_sink, Edge follows) {
  Flags reached(graph.size());
  backward_to_fixpoint(graph, [&](Id id) {
    const Node& node = graph[id];
    bool changed = is_sink(id) && raise(reached, id);
    for (std::size_t k = 0; reached[id] && k < node.operands.size(); ++k) {
      changed = (follows(node, k) && raise(reached, node[k])) || changed;
    }
    return changed;
  });
  return reached;
}

inline bool every_edge(const Node& /*node*/, std::size_t /*k*/) { return true; }

/// Calls `visit(id)` on the carried values and nodes of a loop and of the loops inside it.
template <class Visit>
void for_each_in_loop(const Graph& graph, LoopId loop, Visit&& visit) {
  for (const Id id : graph.loops[loop].carried) visit(id);
  for (const Id id : graph.loops[loop].body) {
    if (graph[id].op == Op::loop) for_each_in_loop(graph, graph[id].loop(), visit);
    visit(id);
  }
}

}  // namespace montegrad::ir
