// A draw that would round to the edge of its support is clamped inside: Gamma(0.01) is often below the least float. The
// gap is harmless unless the cost magnifies it:
//
//   log(max(z, 1e-38)) = -87,  where log z may be -500.
//
// Where the tracer could not supply the exact log, a run counts the draws that are clamped and the operands that are
// close to a pole, and warns if both are common.
#include <fmt/core.h>

#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/checks/checks.hpp"

namespace montegrad::passes {
namespace {

using Edge = ir::CheckInfo::Kind;

bool is_mark_of(const Graph& g, const Node& node, Edge edge) {
  return node.op == Op::checked && g.symbols->checks[node.check()].kind == edge;
}

/// The operand in which the operation has a pole, if any.
Id magnified(const Node& node) { return node.op == Op::div ? node[1] : has(node.op, trait::pole) ? node[0] : none; }

bool passes_value(const Node& node, std::size_t k) {
  const bool is_first_only = ir::is_mark(node.op) || node.op == Op::result;
  return node.op != Op::draw && (node.type == ir::Type::real) && (k == 0 || !is_first_only);
}

class ClampWatcher : public ir::Rewriter {
 public:
  ClampWatcher(const Graph& graph, Edge edge) : Rewriter(graph), edge_(edge) {
    const Flags from_clamped =
        ir::find_downstream(in, [&](Id id) { return is_mark_of(in, in[id], edge); }, passes_value);
    magnifies_ = ir::find_upstream(in, [&](Id id) { return in[id].op == Op::cost; }, passes_value);
    for (Id id = 0; id < in.size(); ++id) {
      magnifies_[id] = magnifies_[id] && magnified(in[id]) != none && from_clamped[magnified(in[id])];
    }
    is_magnified_ = ir::find_upstream(in, [&](Id id) { return magnifies_[id]; }, passes_value);
    if (std::ranges::count(magnifies_, 1) > 0) near_poles_ = ir::append(out.edit_symbols().tallies, {});
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (magnifies_[id]) count(near_poles_, is_near_pole(node));
    if (!is_mark_of(in, node, edge_)) return copy(id);
    if (is_magnified_[id]) {
      const int tally = out.edit_symbols().tally_for(fmt::format(
          "{}: this draw often rounds to {}, and the cost takes a log, power or quotient of a value made from it, so "
          "the result may be biased. Take the log of the draw itself, and compute with that.",
          in.symbols->checks[node.check()].place.text(), edge_ == Edge::clamped_at_zero ? "0" : "1 in size"));
      out.edit_symbols().tallies[tally].only_if_common_with = near_poles_;
      count(tally, out.make(Op::invert, {now[node.as<ir::Checked>().condition]}));
    }
    return now[node[0]];
  }

  Id is_near_pole(const Node& node) {
    const bool single = in.symbols->precision == Precision::float32;
    const double near = edge_ == Edge::clamped_at_zero ? (single ? 1e-15 : 1e-100) : (single ? 1e-6 : 1e-14);
    const Id one = out.constant(1);
    Id gap = now[magnified(node)];
    if (node.op == Op::log1p) gap = out.add(gap, one);
    if (node.op == Op::normal_quantile && edge_ == Edge::clamped_at_one) gap = out.sub(one, gap);
    const Id is_near = out.make(Op::less, {out.make(Op::abs, {gap}), out.constant(near)});
    if (node.op != Op::pow) return is_near;
    return out.make(Op::both, {is_near, out.make(Op::less, {now[node[1]], out.constant(0.5)})});
  }

  void count(int tally, Id condition) {
    out.make(Op::tally, {out.sum(out.select(condition, out.constant(1), out.constant(0)))}, with::tally(tally));
  }

  Edge edge_;
  Flags magnifies_, is_magnified_;
  int near_poles_ = none;
};

}  // namespace

Graph watch_clamped_draws(Graph graph) {
  for (const Edge edge : {Edge::clamped_at_zero, Edge::clamped_at_one}) {
    if (std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_mark_of(graph, node, edge); })) {
      graph = ClampWatcher(graph, edge).run();
    }
  }
  return graph;
}

}  // namespace montegrad::passes
