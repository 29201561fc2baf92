// Replaces a discrete draw by the sum that it estimates:
//
//   E f(k) = sum over k of q(k) f(k),
//
// which has no variance, and whose gradient needs no score. The enumerated draws of one sample are the digits of a
// combination number. The whole model goes in a loop over those, with the same noise for its other draws, and each
// step's costs are weighted by the combination's mass.
//
// The gradient is then a difference of costs, and rounding can swamp it if they are large. So the costs that have no
// other noise get a loop of their own, which runs once and in double. The rest are measured from the cost of the first
// combination, which changes nothing since the masses sum to 1.
#include <fmt/core.h>

#include <cmath>

#include "host/ir/limits.hpp"
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

class Enumerator : public ir::Rewriter {
 public:
  explicit Enumerator(const Graph& graph) : Rewriter(graph), place_values_(graph.symbols->draws.size()) {
    noisy_ = ir::find_downstream(
        in, [&](Id id) { return in[id].op == Op::noise; },
        [&](const Node& node, std::size_t /*k*/) { return !is_enumerated(node, Op::draw); });
    for (Id id = 0; id < in.size(); ++id) {
      has_noisy_mass_ |= is_enumerated(in[id], Op::density) && noisy_[id];
      // A replay across a jump repeats the draw, for the same outcome.
      if (!is_enumerated(in[id], Op::draw) || !place_values_[in[id].draw()].empty()) continue;
      const ir::DrawInfo& draw = in.symbols->draws[in[id].draw()];
      double instances = 1;
      for (LoopId loop = in[id].region; loop != ir::top; loop = in.loops[loop].parent)
        instances *= in.loops[loop].count;
      const double needed = combinations_ * std::pow(draw.outcomes, instances);
      if (needed > ir::limits::enumerated_combinations) {
        throw Error(
            fmt::format("{}: {}: enumerating this draw makes {:.6g} combinations; the limit is {}. Use "
                        "Estimator::automatic for some of the draws.",
                        draw.place.text(), draw.distribution, needed, ir::limits::enumerated_combinations));
      }
      for (; combinations_ < needed; combinations_ *= draw.outcomes)
        place_values_[in[id].draw()].push_back(combinations_);
    }
  }

 private:
  bool is_enumerated(const Node& node, Op op) const {
    return node.op == op && in.symbols->draws[node.draw()].chosen == Estimator::enumerate;
  }

  enum class Copy : std::uint8_t { exact_costs, first_combination, other_costs };

  void copy_top_level() override {
    copy_stage(ir::Stage::run);
    add_exact_costs();

    const Id zero = out.constant(0);
    const Id first_mass = copy_samples(Copy::first_combination, out.integer(0));
    std::vector<Id> baselines = sums_;
    for (Id& cost : baselines) {
      // The cost of a very rare combination may be far from the others.
      const Id is_common = out.make(Op::less, {out.constant(1e-4 / combinations_), first_mass});
      const Id is_finite = out.make(Op::less, {out.make(Op::abs, {cost}), out.constant(1e38)});
      cost = out.select(out.make(Op::both, {is_common, is_finite}), out.neg(cost), zero);
    }
    const Id mass = copy_samples(Copy::other_costs, out.open_loop(combinations_));
    for (int k = 0; k < in.symbols->objectives(); ++k) {
      if (sums_[k] == zero) continue;
      out.make(Op::cost, {unless_impossible(mass, out.make(Op::attach, {out.mul(mass, sums_[k]), mass, baselines[k]}))},
               with::objective(k));
    }
    out.close_loop();
  }

  void add_exact_costs() {
    const Id mass = copy_samples(Copy::exact_costs, out.open_loop(combinations_));
    std::vector<Id> totals;
    for (int k = 0; k < in.symbols->objectives(); ++k) {
      totals.push_back(sums_[k] == out.constant(0) ? none : out.carry(out.constant(0)));
      if (totals[k] != none)
        out.set_next(totals[k], out.add(totals[k], unless_impossible(mass, out.mul(mass, sums_[k]))));
    }
    out.close_loop();
    for (int k = 0; k < in.symbols->objectives(); ++k) {
      if (totals[k] != none) out.make(Op::cost, {out.result(totals[k])}, with::objective(k));
    }
  }

  Id unless_impossible(Id mass, Id cost) {
    return out.select(out.make(Op::equal, {mass, out.constant(0)}), out.constant(0), cost);
  }

  void start_sums() {
    sums_.assign(in.symbols->objectives() + 1, out.constant(0));
    sums_.back() = out.constant(log_equal_shares());
  }

  void copy_stage(ir::Stage which) {
    for (const Id id : in.loops[ir::top].body) {
      if (stage[id] == which) copy_node(id);
    }
  }

  /// Leaves the costs in `sums_`, and returns the mass.
  Id copy_samples(Copy which, Id combination) {
    copy_ = which;
    combination_ = combination;
    start_sums();
    copy_stage(ir::Stage::sample);
    return out.make(Op::exp, {sums_.back()});
  }

  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (is_enumerated(node, Op::draw)) return out.make(Op::with_faults, {outcome(id), now[node[0]]});
    if (node.op == Op::cost) {
      const bool is_exact = !has_noisy_mass_ && !noisy_[node[0]];
      if (is_exact != (copy_ == Copy::exact_costs)) return none;
      return sums_[node.objective()] = out.add(sums_[node.objective()], now[node[0]]);
    }
    if (is_enumerated(node, Op::density)) return sums_.back() = out.add(sums_.back(), change_in_log_mass(node));
    if (copy_ == Copy::other_costs) return copy(id);
    return node.op == Op::draw ? now[node[0]] : ir::is_effect(node.op) ? none : copy(id);
  }

  /// After its loop has ended a draw has no effect, so its outcomes share the mass equally. The loop may skip those
  /// steps, so every step is given that share beforehand, and one that is running puts its own mass in its place. A
  /// draw with bad arguments has equal shares too: it is an error only if it is used.
  Id change_in_log_mass(const Node& node) {
    const auto density = node.as<ir::Density>();
    const double log_outcomes = std::log(in.symbols->draws[node.draw()].outcomes);
    const Id is_sound = out.make(Op::if_sound, {out.boolean(true), now[density.draw]});
    const Id log_mass = out.select(is_sound, now[density.log_density], out.constant(-log_outcomes));
    if (!can_be_skipped(node)) return log_mass;
    return out.select(now[density.mask], out.add(log_mass, out.constant(log_outcomes)), out.constant(0));
  }

  bool can_be_skipped(const Node& density) const { return !in.is_constant(density.as<ir::Density>().mask, 1); }

  double log_equal_shares() const {
    double sum = 0;
    for (const Node& node : in.nodes) {
      if (!is_enumerated(node, Op::density) || !can_be_skipped(node)) continue;
      sum -= static_cast<double>(place_values_[node.draw()].size()) * std::log(in.symbols->draws[node.draw()].outcomes);
    }
    return sum;
  }

  Id outcome(Id draw) {
    Id digit = out.integer(0);
    if (const std::vector<double>& places = place_values_[in[draw].draw()]; !places.empty()) {
      const Id place_value = out.load(out.table(places, ir::Type::integer), instance(in[draw].region), 1, 1);
      digit = out.make(Op::int_mod, {out.make(Op::int_div, {combination_, place_value}),
                                     out.integer(in.symbols->draws[in[draw].draw()].outcomes)});
    }
    return in[draw].type == ir::Type::real ? out.make(Op::to_real, {digit}) : digit;
  }

  void begin_body(LoopId loop) override {
    if (stage[in.loops[loop].node] != ir::Stage::sample) return;
    for (Id& sum : sums_) sum = out.carry(sum);
    carried_.push_back(sums_);
  }

  void end_body(LoopId loop) override {
    if (stage[in.loops[loop].node] != ir::Stage::sample) return;
    for (std::size_t k = 0; k < sums_.size(); ++k) out.set_next(carried_.back()[k], sums_[k]);
  }

  void after_loop(LoopId loop) override {
    if (stage[in.loops[loop].node] != ir::Stage::sample) return;
    for (std::size_t k = 0; k < sums_.size(); ++k) {
      const Id carried = carried_.back()[k];
      sums_[k] = sums_[k] == carried ? out[carried][0] : out.result(carried);
    }
    carried_.pop_back();
  }

  Flags noisy_;
  bool has_noisy_mass_ = false;
  Copy copy_ = Copy::other_costs;
  int combinations_ = 1;
  std::vector<std::vector<double>> place_values_;  // of each instance of a draw
  Id combination_ = none;
  std::vector<Id> sums_;  // each objective's costs so far, then the log mass
  std::vector<std::vector<Id>> carried_;
};

}  // namespace

Graph enumerate_draws(const Graph& graph) { return Enumerator(graph).run(); }

}  // namespace montegrad::passes
