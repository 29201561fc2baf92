#include <map>
#include <tuple>

#include "host/ir/cheap.hpp"
#include "host/ir/rewriter.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

class TotalCarrier : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using Key = std::tuple<ir::LoopId, int, ir::Id, int>;  // with the slot, the index and the length
  struct Sum {
    ir::Id carried = ir::none, now = ir::none, first_term = ir::none;
  };

  /// Such as a density's constant.
  bool is_same_at_each_step(const ir::Node& node) const {
    const ir::Loop& loop = in.loops[node.region];
    return in[node[1]].region != node.region && loop.running == ir::none && loop.trips == ir::none;
  }

  ir::Id rewrite(ir::Id id) override {
    constexpr int fewest_steps = 4;
    const ir::Node& node = in[id];
    if (node.op != ir::Op::accumulate || in.loops[node.region].count < fewest_steps ||
        in[node[0]].op != ir::Op::constant)
      return copy(id);
    if (is_same_at_each_step(node)) {
      repeated_[node.region].push_back(id);
      return ir::none;
    }
    const int length = in[node[1]].length;
    if (length > ir::longest_cheap || in[node[1]].is_same_in_all_samples()) return copy(id);
    Sum& sum = sums_[{node.region, node.slot(), node[0], length}];
    if (sum.carried == ir::none) sum = {sum.now = out.carry(out.zeros(length)), sum.now, id};
    sum.now = out.add(sum.now, now[node[1]]);
    return ir::none;
  }

  auto sums_of(ir::LoopId loop) {
    return std::ranges::subrange(sums_.lower_bound({loop, 0, 0, 0}), sums_.lower_bound({loop + 1, 0, 0, 0}));
  }
  void end_body(ir::LoopId loop) override {
    for (const auto& [key, sum] : sums_of(loop)) out.set_next(sum.carried, sum.now);
  }
  void after_loop(ir::LoopId loop) override {
    for (const auto& [key, sum] : sums_of(loop))
      out.remake(in[sum.first_term], {now[in[sum.first_term][0]], out.result(sum.carried)});
    for (const ir::Id id : repeated_[loop])
      out.remake(in[id], {now[in[id][0]], out.mul(now[in[id][1]], out.constant(in.loops[loop].count))});
  }

  std::map<Key, Sum> sums_;
  std::map<ir::LoopId, std::vector<ir::Id>> repeated_;
};

}  // namespace

ir::Graph carry_totals(ir::Graph graph) {
  return graph.loops.size() > 1 ? TotalCarrier(graph).run() : std::move(graph);
}

}  // namespace montegrad::passes
