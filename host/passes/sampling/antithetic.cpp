// Gives each odd sample the mirror of its even neighbour's noise: -z for a normal, and 1 - u for a uniform. Each sample
// keeps its distribution, and a pair's mean has the variance
//
//   (Var f + Cov(f(z), f(-z))) / 2,
//
// in which the part of f that is odd in the noise has cancelled. A pair never straddles a batch, so errors stay honest.
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/sampling/sampling.hpp"

namespace montegrad::passes {
namespace {

class Mirror : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Id rewrite(Id id) override {
    const Id own = copy(id);
    if (in[id].op != Op::noise || in.symbols->sites[in[id].site()].is_shared()) return own;
    const Id other = out.make(Op::partner, {own});
    if (in.symbols->sites[in[id].site()].normal) return out.select(out.is_odd_sample(), out.neg(other), own);
    // 1 - u rounds to 1 in float32 for the smallest u.
    const double below_one = in.symbols->precision == Precision::float32 ? kernels::largest_float_below_one : 1;
    const Id mirrored = out.make(Op::min, {out.sub(out.constant(1), other), out.constant(below_one)});
    return out.select(out.is_odd_sample(), mirrored, own);
  }
};

}  // namespace

Graph pair_antithetically(const Graph& graph) { return Mirror(graph).run(); }

}  // namespace montegrad::passes
