// Keeps each long sum as two numbers, high + low (see kernels/long_sum.hpp). It runs after differentiation, so it does
// not matter whether a sum is the user's own, an adjoint, a tangent or a score's credit.
//
// A plain sum adds its terms to `low`, and its loop settles the pair every few hundred steps, which costs next to
// nothing. A recurrence such as x + f(x) may shrink or cancel within those steps, and would lose its digits beside a
// stale `high`. So it is settled at every addition, and its value is `high` alone.
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/sum_chains.hpp"
#include "host/passes/optimise/optimise.hpp"

namespace montegrad::passes {
namespace {

class SumSplitter : public ir::Rewriter {
 public:
  explicit SumSplitter(const Graph& graph) : Rewriter(graph), sums_(graph, live, stage), pairs_(graph.size()) {}

  bool has_work() const { return !sums_.is_recurrence.empty(); }

 private:
  struct Pair {
    Id high = none, low = none;
  };

  Id rewrite(Id id) override {
    const Node& node = in[id];
    // Reading one element or the result of a chain must not cost a pass over the whole array.
    const bool reads_chain = (node.op == Op::result || node.op == Op::load) && sums_.chain[node[0]] != none;
    if (sums_.chain[id] == none && !reads_chain) return copy(id);
    chain_ = sums_.chain[reads_chain ? node[0] : id];
    out.place = node.place;
    const Pair pair = split(id);
    return keep(id, {out.expand(pair.high, node.length), out.expand(pair.low, node.length)});
  }

  bool recurs() const { return sums_.is_recurrence[chain_] != 0; }

  Id keep(Id id, Pair pair) {
    pairs_[id] = pair;
    return recurs() ? pair.high : out.add(pair.high, pair.low);
  }

  /// A value from outside the chain goes in the half that is read most often.
  Pair pair_of(Id id) {
    if (sums_.chain[id] == chain_) return pairs_[id];
    const Id zeros = out.zeros(in[id].length);
    return recurs() ? Pair{now[id], zeros} : Pair{zeros, now[id]};
  }

  /// The node's own operation on the highs, and on the lows.
  Pair on_each_half(Id id) {
    std::vector<Id> highs = operands_of(id);
    std::vector<Id> lows = highs;
    for (std::size_t k = 0; k < highs.size(); ++k) {
      if (!passes_total(in[id], k)) continue;
      const Pair pair = pair_of(in[id][k]);
      highs[k] = pair.high;
      lows[k] = pair.low;
    }
    return {out.remake(in[id], highs), out.remake(in[id], lows)};
  }

  Pair split(Id id) {
    const Node& n = in[id];
    switch (n.op) {
      case Op::add:
      case Op::sub:
        return recurs() ? plus(pair_of(n[0]), n.op == Op::add ? pair_of(n[1]) : negated(pair_of(n[1])), n)
                        : on_each_half(id);
      case Op::fma:
      case Op::fnma:
      case Op::guarded_fma: {
        const Pair total = pair_of(n[2]);
        if (!recurs()) return {total.high, out.make(n.op, {now[n[0]], now[n[1]], total.low})};
        const Id product = out.make(n.op == Op::guarded_fma ? Op::guarded_mul : Op::mul, {now[n[0]], now[n[1]]});
        return plus(total, n.op == Op::fnma ? out.neg(product) : product);
      }
      case Op::scatter_add: return scatter(n);
      case Op::min:
      case Op::max: {
        const Id high = copy(id);
        return {high, out.select(out.make(Op::equal, {high, now[n[0]]}), pair_of(n[0]).low, pair_of(n[1]).low)};
      }
      default: return on_each_half(id);
    }
  }

  Pair negated(Pair x) { return {out.neg(x.high), out.neg(x.low)}; }

  Pair plus(Pair total, Id term) {
    return {out.make(Op::long_add, {total.high, total.low, term}),
            out.make(Op::long_add_rest, {total.high, total.low, term})};
  }
  Pair plus(Pair a, Pair b, const Node& node) {
    if (sums_.chain[node[0]] != chain_) std::swap(a, b);
    return plus({a.high, out.add(a.low, b.low)}, b.high);
  }

  Pair scatter(const Node& n) {
    const Pair array = pair_of(n[0]);
    const auto add_to = [&](Id half, Id values) { return out.remake(n, {half, now[n[1]], values}); };
    if (!recurs()) return {array.high, add_to(array.low, now[n[2]])};
    const auto part_of = [&](Id half) { return out.load(half, now[n[1]], n.stride(), in[n[2]].length); };
    const Pair before{part_of(array.high), part_of(array.low)};
    const Pair after = plus(before, now[n[2]]);
    return {add_to(array.high, out.sub(after.high, before.high)), add_to(array.low, out.sub(after.low, before.low))};
  }

  template <class Visit>
  void for_each_carried_sum(LoopId loop, Visit visit) {
    for (const Id c : in.loops[loop].carried) {
      chain_ = sums_.chain[c];
      if (chain_ != none) visit(c);
    }
  }

  void begin_body(LoopId loop) override {
    for_each_carried_sum(loop, [&](Id c) {
      const Pair first = pair_of(in[c][0]);
      pairs_[c] = {out.carry(first.high), out.carry(first.low)};
      if (const auto period = sums_.period.find(c); period != sums_.period.end())
        out.settle({pairs_[c].high, pairs_[c].low, period->second});
    });
    for_each_carried_sum(loop, [&](Id c) { now[c] = keep(c, pairs_[c]); });
  }

  void end_body(LoopId loop) override {
    for_each_carried_sum(loop, [&](Id c) {
      const Pair next = pair_of(in[c][1]);
      out.set_next(pairs_[c].high, next.high);
      out.set_next(pairs_[c].low, next.low);
    });
  }

  bool carries_itself(Id carried) const override { return sums_.chain[carried] != none; }

  SumChains sums_;
  std::vector<Pair> pairs_;
  int chain_ = none;  // at hand
};

}  // namespace

Graph split_long_sums(Graph graph) {
  SumSplitter splitter(graph);
  if (!splitter.has_work()) return graph;
  return splitter.run();
}

}  // namespace montegrad::passes
