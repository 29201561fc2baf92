// Importance sampling. If z comes from g and not from q,
//
//   E_q c(z) = E_g[c(z) w],  w = q(z) / g(z),
//
// and w is then part of the cost, so every estimator differentiates it like the rest. A cost takes the weights of the
// draws before it, since those after it have a mean of 1.
//
// For normal noise, g is a mixture: the shift m in most samples, and none in the rest. That bounds w, so a poor shift
// costs a fixed factor of variance at worst:
//
//   1 / w = unshifted + (1 - unshifted) exp(m . z - m . m / 2).
#include <algorithm>
#include <cmath>

#include "host/ir/totaller.hpp"
#include "host/ir/work.hpp"
#include "host/passes/results/results.hpp"

namespace montegrad::passes {
namespace {

/// A weight matters if a cost, or another weight that matters, depends on its draw.
Flags find_needed_weights(const Graph& g) {
  Flags needed(g.size());
  for (bool changed = true; std::exchange(changed, false);) {
    const Flags used = ir::find_upstream(g, [&](Id id) { return g[id].op == Op::cost || needed[id]; }, ir::every_edge);
    for (Id id = 0; id < g.size(); ++id)
      changed |= g[id].op == Op::log_weight && used[g[id][1]] && ir::raise(needed, id);
  }
  return needed;
}

class Weigher : public ir::Totaller {
 public:
  explicit Weigher(const Graph& graph)
      : Totaller(graph, 1), noisy_(find_noisy(graph)), needed_(find_needed_weights(graph)) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op == Op::log_weight) {
      if (needed_[id]) add_to(0, now[node[0]]);
      return none;
    }
    if (node.op != Op::cost || !noisy_[id] || totals[0] == zero) return copy(id);
    // Outside the target's support the cost need not be a number.
    const Id weight = out.make(Op::exp, {totals[0]});
    const Id cost = out.select(out.make(Op::equal, {weight, zero}), zero, now[node[0]], ir::Seam::rounding);
    return out.remake(node, {out.mul(weight, cost)});
  }

  Flags noisy_, needed_;
};

class Shifter : public ir::Totaller {
 public:
  Shifter(const Graph& graph, int shifts, int probe)
      : Totaller(graph, 3), layout_(graph), shifts_(shifts), probe_(probe), noisy_(find_noisy(graph)) {
    const Id choice = out.noise({.picks_jump = true}, 1);
    is_shifted_ = out.select(out.make(Op::less, {choice, out.constant(unshifted)}), zero, out.constant(1));
    if (probe != none) out.edit_symbols().controls.clear();
  }

 private:
  static constexpr double unshifted = 0.125;
  enum Total : std::uint8_t { log_ratio, probed, sizes };

  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (const auto site = std::ranges::find(layout_.sites, id, &Shifts::Site::node); site != layout_.sites.end())
      return shift(*site);
    if (node.op != Op::cost && node.op != Op::record) return copy(id);
    if (probe_ == none) return noisy_[id] ? out.remake(node, {out.mul(weight(), now[node[0]])}) : copy(id);
    if (noisy_[id] && (node.op == Op::record || node.objective() == 0))
      add_to(sizes, out.sum(out.make(Op::abs, {now[node[0]]})));
    return none;
  }

  void finish() override {
    if (probe_ == none) return;
    const Id size = out.make(Op::stop_gradient, {out.mul(weight(), totals[sizes])});
    out.make(Op::cost, {out.mul(size, out.add(out.constant(1), totals[probed]))}, with::objective(0));
  }

  Id shift(const Shifts::Site& site) {
    const Node& node = in[site.node];
    const Id own = part_of(shifts_, site);
    const Id z = out.add(copy(site.node), out.mul(is_shifted_, own));
    add_while_running(log_ratio, node.region, dot(own, out.sub(z, out.mul(own, out.constant(0.5)))));
    if (probe_ != none) add_while_running(probed, node.region, dot(part_of(probe_, site), z));
    return z;
  }

  Id weight() {
    const Id excess = out.add(totals[log_ratio], out.constant(std::log((1 - unshifted) / unshifted)));
    return out.mul(out.make(Op::sigmoid, {out.neg(excess)}), out.constant(1 / unshifted));
  }

  Id dot(Id a, Id b) { return out.make(out[a].length == 1 ? Op::mul : Op::dot, {a, b}); }

  Id part_of(int input, const Shifts::Site& site) {
    const Node& node = in[site.node];
    const Id all = out.make(Op::input, ir::Type::real, layout_.size, {}, with::input(input));
    return out.load(out.load(all, out.integer(site.first), 1, site.count), instance(node.region), node.length,
                    node.length);
  }

  void add_while_running(Total total, LoopId loop, Id term) {
    while (loop != ir::top && in.loops[loop].running == none) loop = in.loops[loop].parent;
    add_to(total, loop == ir::top ? term : out.select(now[in.loops[loop].running], term, zero, ir::Seam::jump));
  }

  Shifts layout_;
  int shifts_, probe_;
  Flags noisy_;
  Id is_shifted_ = none;
};

}  // namespace

Shifts::Shifts(const Graph& trace) {
  constexpr double most_at_a_site = 4096;  // a pilot could not tell more apart
  const Flags live = ir::find_live(trace);
  const auto is_made = [&](Id id) { return trace[id].op == Op::as_normals; };
  const Flags is_raw_material = ir::find_upstream(trace, is_made, ir::every_edge);
  for (Id id = 0; id < trace.size(); ++id) {
    const Node& node = trace[id];
    const bool is_normal = node.op == Op::noise && !is_raw_material[id] && trace.symbols->sites[node.site()].normal &&
                           !trace.symbols->sites[node.site()].in_rejection;
    const double count = node.length * ir::repeats_of(trace, node.region);
    if (!live[id] || !(is_normal || is_made(id)) || count > most_at_a_site) continue;
    sites.push_back({id, size, static_cast<int>(count)});
    size += sites.back().count;
  }
}

Graph weigh_costs(Graph trace) {
  return std::ranges::count(trace.nodes, Op::log_weight, &Node::op) > 0 ? Weigher(trace).run() : std::move(trace);
}

Graph shift_normals(const Graph& trace, int shifts, int probe) { return Shifter(trace, shifts, probe).run(); }

}  // namespace montegrad::passes
