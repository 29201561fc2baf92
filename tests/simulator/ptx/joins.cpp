// Post-dominators, by the method of Cooper, Harvey and Kennedy on the reversed flow graph.
#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {
namespace {

using Graph = std::vector<std::vector<int>>;

/// The nodes that `root` reaches, in post-order.
std::vector<int> post_order(const Graph& edges, int root) {
  std::vector<int> order;
  std::vector<bool> seen(edges.size());
  std::vector<std::pair<int, std::size_t>> stack{{root, 0}};
  while (!stack.empty()) {
    const auto [node, edge] = stack.back();
    ++stack.back().second;
    if (edge == edges[node].size()) {
      order.push_back(node);
      stack.pop_back();
    } else if (const int next = edges[node][edge]; !seen[next]) {
      seen[next] = true;
      stack.emplace_back(next, 0);
    }
  }
  return order;
}

}  // namespace

void find_joins(std::vector<Instruction>& code, const Function& function) {
  const int end = static_cast<int>(function.end - function.entry);
  Graph successors(end + 1), predecessors(end + 1);
  for (int node = 0; node < end; ++node) {
    const Instruction& instruction = code[function.entry + node];
    const bool jumps = instruction.kind == Kind::branch || instruction.kind == Kind::exit;
    if (jumps) successors[node].push_back(static_cast<int>(instruction.target - function.entry));
    if (!jumps || instruction.guard != sink) successors[node].push_back(node + 1);
    for (const int next : successors[node]) predecessors[next].push_back(node);
  }

  const std::vector<int> order = post_order(predecessors, end);
  constexpr int unknown = -1;
  std::vector<int> rank(end + 1), join(end + 1, unknown);
  for (std::size_t k = 0; k < order.size(); ++k) rank[order[k]] = static_cast<int>(k);
  const auto common = [&](int a, int b) {
    while (a != b) rank[a] < rank[b] ? a = join[a] : b = join[b];
    return a;
  };
  join[end] = end;
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      int found = unknown;
      for (const int next : successors[*node]) {
        if (join[next] != unknown) found = found == unknown ? next : common(found, next);
      }
      changed |= found != join[*node];
      join[*node] = found;
    }
  }
  for (int node = 0; node < end; ++node)
    code[function.entry + node].join = function.entry + (join[node] == unknown ? end : join[node]);
}

}  // namespace ptxsim
