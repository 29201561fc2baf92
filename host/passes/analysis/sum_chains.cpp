#include "host/passes/analysis/sum_chains.hpp"

#include <algorithm>
#include <bit>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>

#include "host/ir/limits.hpp"
#include "host/ir/work.hpp"
#include "kernels/long_sum.hpp"

namespace montegrad::passes {
namespace {

bool is_addition(Op op) {
  return op == Op::add || op == Op::sub || op == Op::fma || op == Op::fnma || op == Op::guarded_fma ||
         op == Op::scatter_add;
}

/// Numbers the nodes so that two have the same number if each reaches the other by edges that `follows` accepts.
template <class Edge>
std::vector<int> find_cycles(const Graph& graph, const Flags& included, Edge follows) {
  boost::adjacency_list<> edges(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    for (std::size_t k = 0; included[id] && k < graph[id].operands.size(); ++k) {
      if (follows(graph[id], k)) add_edge(graph[id][k], id, edges);
    }
  }
  std::vector<int> cycle(graph.size());
  strong_components(edges, cycle.data());
  return cycle;
}

/// Whether an index is different at every step of a loop.
bool never_repeats(const Graph& g, Id index, LoopId loop) {
  const Node& n = g[index];
  if (index == g.loops[loop].index) return true;
  if (n.op != Op::int_add && n.op != Op::int_sub && n.op != Op::int_mul) return false;
  return std::ranges::any_of(std::array{0, 1}, [&](int k) {
    const Node& other = g[n[1 - k]];
    const bool keeps_apart =
        n.op == Op::int_mul ? other.op == Op::constant && other.value != 0 : !g.encloses(loop, other.region);
    return keeps_apart && never_repeats(g, n[k], loop);
  });
}

/// How many steps of one loop around an addition add to the same element.
int terms_from(const Graph& g, const Node& addition, LoopId loop) {
  const bool fills_in = addition.op == Op::scatter_add && addition.stride() >= g[addition[2]].length &&
                        never_repeats(g, addition[1], loop);
  return fills_in ? 1 : g.loops[loop].count;
}

/// The most terms that one element of a chain takes in one step of `loop`, and in all of them.
std::pair<double, double> count_terms(const Graph& g, const std::vector<Id>& members, LoopId loop) {
  double per_step = 0, in_all = 0;
  for (const Id id : members) {
    if (!is_addition(g[id].op) || !g.encloses(loop, g[id].region)) continue;
    double terms = 1;
    for (LoopId inner = g[id].region; inner != loop; inner = g.loops[inner].parent)
      terms *= terms_from(g, g[id], inner);
    per_step = std::max(per_step, terms);
    in_all = std::max(in_all, terms * terms_from(g, g[id], loop));
  }
  return {per_step, in_all};
}

/// The work of one step of each loop.
std::vector<double> work_of_steps(const Graph& g, const Flags& included) {
  std::vector<double> work(g.loops.size(), 1);
  for (Id id = 0; id < g.size(); ++id) {
    if (!included[id] || g[id].op == Op::carried) continue;
    work[g[id].region] += g[id].op == Op::loop ? work[g[id].loop()] * g.loops[g[id].loop()].count : ir::work_of(g, id);
  }
  return work;
}

void find_in_loops(const Graph& g, const Flags& included, SumChains& found) {
  const std::vector<int> sum_cycle = find_cycles(g, included, passes_total);
  const std::vector<int> value_cycle = find_cycles(g, included, [&](const Node& node, std::size_t k) {
    return is_data_edge(node, k) && g[node[k]].type != ir::Type::boolean;
  });
  std::map<int, std::vector<Id>> cycles;
  for (Id id = 0; id < g.size(); ++id) {
    if (included[id] && g[id].region != ir::top) cycles[sum_cycle[id]].push_back(id);
  }
  const auto recurs = [&](Id id) {
    int totals = 0;
    for (std::size_t k = 0; k < g[id].operands.size(); ++k) {
      const Id x = g[id][k];
      const bool is_total = passes_total(g[id], k) && sum_cycle[x] == sum_cycle[id];
      if (!is_total && value_cycle[x] == value_cycle[id] && is_data_edge(g[id], k) && g[x].type == ir::Type::real)
        return true;
      totals += is_total ? 1 : 0;
    }
    return g[id].op == Op::min || g[id].op == Op::max || (is_addition(g[id].op) && totals > 1);
  };

  const std::vector<double> step_work = work_of_steps(g, included);
  for (const auto& [number, members] : cycles) {
    // The first node of a cycle is carried by its outermost loop.
    if (members.size() == 1 || count_terms(g, members, g[members[0]].region).second <= kernels::max_short_sum) continue;
    const bool is_recurrence = std::ranges::any_of(members, recurs);
    const std::size_t periods = found.period.size();
    for (const Id id : members) {
      if (is_recurrence || g[id].op != Op::carried) continue;
      // Settling visits every element, so an array that a step adds to in few places waits longer.
      constexpr double work_per_element = 32;
      const auto [per_step, in_all] = count_terms(g, members, g[id].region);
      const double affordable = work_per_element * g[id].length / step_work[g[id].region];
      const auto period = std::max<std::uint64_t>(ir::settle_period_for(per_step),
                                                  std::bit_ceil(static_cast<std::uint64_t>(affordable)));
      if (in_all > per_step && std::cmp_less_equal(period, g.loops[g[id].region].count))
        found.period[id] = static_cast<int>(period);
    }
    if (!is_recurrence && found.period.size() == periods) continue;
    const int chain = ir::append<std::uint8_t>(found.is_recurrence, is_recurrence ? 1 : 0);
    for (const Id id : members) found.chain[id] = chain;
  }
}

/// Only those that are too long for a GPU's kernel, since the longer code could take a model over that limit.
void find_unrolled(const Graph& g, const Flags& included, SumChains& found) {
  std::vector<int> above(g.size()), below(g.size());
  const auto for_each_link = [&](Id id, auto visit) {
    const bool is_link = included[id] && found.chain[id] == none && is_addition(g[id].op);
    for (std::size_t k = 0; is_link && k < g[id].operands.size(); ++k) {
      if (passes_total(g[id], k) && g[g[id][k]].region == g[id].region) visit(g[id][k]);
    }
  };
  for (Id id = 0; id < g.size(); ++id) for_each_link(id, [&](Id x) { above[id] = std::max(above[id], above[x] + 1); });
  for (Id id = g.size() - 1; id >= 0; --id)
    for_each_link(id, [&](Id x) { below[x] = std::max(below[x], below[id] + 1); });
  int chain = none;
  for (Id id = 0; id < g.size(); ++id) {
    if (above[id] == 0 || above[id] + below[id] <= ir::limits::gpu_operations) continue;
    if (chain == none) chain = ir::append<std::uint8_t>(found.is_recurrence, 1);
    found.chain[id] = chain;
  }
}

}  // namespace

bool passes_total(const Node& node, std::size_t k) {
  if (node.type != ir::Type::real) return false;
  switch (node.op) {
    case Op::add:
    case Op::sub:
    case Op::neg:
    case Op::min:
    case Op::max:
    case Op::concat:
    case Op::carried: return true;
    case Op::fma:
    case Op::fnma:
    case Op::guarded_fma: return k == 2;
    case Op::select: return k > 0;
    case Op::scatter_add:
    case Op::load:
    case Op::result: return k == 0;
    default: return false;
  }
}

SumChains::SumChains(const Graph& graph, const Flags& live, const std::vector<ir::Stage>& stage)
    : chain(graph.size(), none) {
  Flags in_sample(graph.size());
  bool has_long_loop = false;
  for (Id id = 0; id < graph.size(); ++id) {
    in_sample[id] = live[id] && stage[id] == ir::Stage::sample;
    has_long_loop |= in_sample[id] && graph[id].op == Op::carried &&
                     ir::repeats_of(graph, graph[id].region) > kernels::max_short_sum;
  }
  if (has_long_loop) find_in_loops(graph, in_sample, *this);
  if (graph.size() > ir::limits::gpu_operations) find_unrolled(graph, in_sample, *this);
}

}  // namespace montegrad::passes
