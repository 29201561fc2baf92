// A group is several draws for one datum, as in vi::importance_weighted. Its trace has a better gradient beside the
// plain one (see host/vi/groups.cpp), which is unbiased only if the costs are linear in the group's result. For
// continuous draws it also needs them to be pathwise, on a fixed support.
#include <algorithm>
#include <set>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

class GroupChooser : public ir::Rewriter {
 public:
  GroupChooser(const Graph& graph, const std::set<int>& better)
      : Rewriter(graph, Builder::Mode::trace), better_(better) {
    for (ir::DrawInfo& draw : out.edit_symbols().draws)
      draw.has_own_term |= draw.discrete && better.contains(draw.group);
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    return node.op == Op::regrouped ? now[node[better_.contains(node.group()) ? 1 : 0]] : copy(id);
  }

  const std::set<int>& better_;
};

Graph with_better(const Graph& trace, const std::set<int>& better) {
  const Graph chosen = GroupChooser(trace, better).run();
  return ir::Rewriter(chosen, Builder::Mode::trace).run();  // without the forms that were not taken
}

void drop_unless_pathwise(const Graph& trace, Estimator for_continuous, std::set<int>& better) try {
  std::vector<DrawReport> reports;
  JumpPlan plan;
  const Graph tried = choose_estimators(with_better(trace, better), for_continuous, reports, plan);
  const Flags parametric = find_parametric(tried);
  for (const Node& node : tried.nodes) {
    if (node.op != Op::density) continue;
    const ir::DrawInfo& draw = tried.symbols->draws[node.draw()];
    const auto density = node.as<ir::Density>();
    if (!draw.discrete && (draw.chosen != Estimator::pathwise || parametric[density.low] || parametric[density.high]))
      better.erase(draw.group);
  }
} catch (const MovedJump&) {
  for (const ir::DrawInfo& draw : trace.symbols->draws) {
    if (!draw.discrete) better.erase(draw.group);
  }
}

}  // namespace

Graph choose_groups(Graph trace, Estimator for_continuous, bool never) {
  if (std::ranges::count(trace.nodes, Op::regrouped, &Node::op) == 0) return trace;
  std::set<int> better;
  for (Id id = 0; id < trace.size() && !never; ++id) {
    if (trace[id].op == Op::regrouped && are_costs_linear_in(trace, id)) better.insert(trace[id].group());
  }
  for (std::size_t before = 0; std::exchange(before, better.size()) != better.size();)
    drop_unless_pathwise(trace, for_continuous, better);
  return with_better(trace, better);
}

}  // namespace montegrad::passes
