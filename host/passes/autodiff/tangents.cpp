// For a recurrence x' = f(x, a), forward mode carries t = dx/da beside x:
//
//   t' = (df/dx) t + df/da.
//
// That costs one more recurrence for each value a that flows in, and no memory, where reverse mode stores every x. With
// few such values it is the quicker, above all on a GPU.
#include "host/passes/autodiff/tangents.hpp"

#include <algorithm>

#include "host/passes/autodiff/partials.hpp"

namespace montegrad::passes {

std::optional<LoopTangents> LoopTangents::plan(const Graph& graph, LoopId loop, const Flags& active, int limit) {
  LoopTangents plan(graph, loop, active);
  bool fits = true;
  ir::for_each_in_loop(graph, loop, [&](Id id) {
    const Node& node = graph[id];
    if (!active[id] || !fits) return;
    const bool is_simple =
        ir::is_elementwise(node.op) || node.op == Op::attach || node.op == Op::carried || node.op == Op::cost;
    fits = is_simple && node.length == 1 && node.region == loop;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const Id x = node[k];
      const bool flows_in = active[x] && graph[x].region != loop && is_differentiable(graph, node, k);
      if (flows_in && std::ranges::find(plan.inputs_, x) == plan.inputs_.end()) plan.inputs_.push_back(x);
    }
    fits = fits && std::ssize(plan.inputs_) <= limit;
  });
  if (!fits) return std::nullopt;
  plan.find_reach();
  return plan;
}

void LoopTangents::find_reach() {
  for (std::size_t k = 0; k < inputs_.size(); ++k) reach_[inputs_[k]] = std::uint64_t{1} << k;
  for (bool changed = true; changed;) {
    changed = false;
    ir::for_each_in_loop(*graph_, loop_, [&](Id id) {
      if (!(*active_)[id]) return;
      const Node& node = (*graph_)[id];
      std::uint64_t reach = 0;
      for (std::size_t k = 0; k < node.operands.size(); ++k) {
        if (is_differentiable(*graph_, node, k)) reach |= reach_[node[k]];
      }
      changed = std::exchange(reach_[id], reach) != reach || changed;
    });
  }
}

void LoopTangents::emit(Builder& out, const std::vector<Id>& now) {
  carried_.clear();
  for (std::size_t k = 0; k < inputs_.size(); ++k) emit_direction(out, now, k);
}

void LoopTangents::emit_direction(Builder& out, const std::vector<Id>& now, std::size_t k) {
  const Graph& g = *graph_;
  const ir::Loop& loop = g.loops[loop_];
  const Id zero = out.constant(0);
  std::map<Id, Id> tangent{{inputs_[k], out.constant(1)}};
  const auto tangent_of = [&](Id id) { return tangent.contains(id) ? tangent[id] : zero; };
  const auto moves = [&](Id id) { return reach_.contains(id) && (reach_[id] >> k & 1U) != 0; };

  for (const Id c : loop.carried) {
    if (moves(c)) carried_[{c, k}] = tangent[c] = out.carry(tangent_of(g[c][0]));
  }
  for (const Id id : loop.body) {
    if (!moves(id)) continue;
    const Node& node = g[id];
    out.place = node.place;
    if (node.op == Op::cost) {
      const auto [entry, is_new] = carried_.try_emplace({costs_key(node.objective()), k}, none);
      if (is_new) entry->second = out.carry(zero);
      out.set_next(entry->second, out.add(out[entry->second][1], tangent_of(node[0])));
    } else if (node.op == Op::select) {
      tangent[id] = out.select(now[node[0]], tangent_of(node[1]), tangent_of(node[2]));
    } else {
      const Application f = application_of(g, id, now, *active_);
      Id sum = zero;
      for (std::size_t j = 0; j < node.operands.size(); ++j) {
        if (!moves(node[j]) || !is_differentiable(g, node, j)) continue;
        sum = out.add(sum, chain(out, f, j, tangent_of(node[j]), has(node.op, trait::singular)));
      }
      tangent[id] = sum;
    }
  }
  for (const Id c : loop.carried) {
    if (moves(c)) out.set_next(tangent[c], tangent_of(g[c][1]));
  }
}

Id LoopTangents::of_result(Builder& out, Id carried, std::size_t k) const {
  const auto found = carried_.find({carried, k});
  return found == carried_.end() ? none : out.result(found->second);
}

}  // namespace montegrad::passes
