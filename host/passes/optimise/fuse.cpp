// Joins a product to its only use:
//
//   a * b + c  ->  fma(a, b, c),    row_sum(a * b)  ->  dot(a, b),    accumulate(a * b)  ->  accumulate_product(a, b).
//
// That saves a pass over a tile on the CPU, and an instruction on a GPU. Back ends contract nothing themselves, so they
// all round in the same places.
#include "host/passes/optimise/optimise.hpp"

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {
namespace {

class Fuser : public ir::Rewriter {
 public:
  explicit Fuser(const Graph& graph) : Rewriter(graph), uses_(ir::count_uses(graph, live)) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (stage[id] != ir::Stage::sample) return copy(id);
    const auto feeds = [&](int k, Op op) {
      const Id x = node[k];
      return in[x].op == op && out[now[x]].op == op && uses_[x] == 1 && stage[x] == ir::Stage::sample &&
             in[x].region == node.region && (in[x].length == node.length || node.op == Op::row_sum);
    };
    const auto factor = [&](int k, int which) { return out[now[node[k]]][which]; };
    const auto are_alike = [&](int k) { return out[factor(k, 0)].length == out[factor(k, 1)].length; };
    const auto join = [&](Op op, int k) { return out.make(op, {factor(k, 0), factor(k, 1), now[node[1 - k]]}); };
    switch (node.op) {
      case Op::add:
        for (const int k : {1, 0}) {
          if (feeds(k, Op::mul)) return join(Op::fma, k);
          if (feeds(k, Op::guarded_mul)) return join(Op::guarded_fma, k);
        }
        break;
      case Op::sub:
        if (feeds(1, Op::mul)) return join(Op::fnma, 1);
        if (feeds(0, Op::mul) && in[node[1]].is_fixed()) {
          return out.make(Op::fma, {factor(0, 0), factor(0, 1), out.neg(now[node[1]])});
        }
        break;
      case Op::row_sum:
        if (node.length == 1 && feeds(0, Op::mul) && are_alike(0))
          return out.make(Op::dot, {factor(0, 0), factor(0, 1)});
        break;
      case Op::accumulate:
        if (in[node[0]].op == Op::constant && feeds(1, Op::mul)) {
          return out.make(Op::accumulate_product, {now[node[0]], factor(1, 0), factor(1, 1)}, node.attribute);
        }
        if (in[node[0]].op == Op::constant && feeds(1, Op::outer)) {
          return out.make(Op::accumulate_outer, {now[node[0]], factor(1, 0), factor(1, 1)}, node.attribute);
        }
        break;
      default: break;
    }
    return copy(id);
  }

  std::vector<int> uses_;
};

}  // namespace

Graph fuse_products(const Graph& graph) { return Fuser(graph).run(); }

}  // namespace montegrad::passes
