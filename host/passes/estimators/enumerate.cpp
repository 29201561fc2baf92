// Replaces a discrete draw by the sum that it estimates:
//
//   E f(k) = sum over k of q(k) f(k),
//
// which has no variance, and whose gradient needs no score. The enumerated draws of one sample are the digits of a
// combination number. The whole model goes in a loop over those, with the same noise for its other draws, and each
// step's costs are weighted by the combination's mass.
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
  explicit Enumerator(const Graph& graph) : Rewriter(graph), place_values_(graph.size()) {
    for (Id id = 0; id < in.size(); ++id) {
      if (!is_enumerated(in[id], Op::draw)) continue;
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
      for (; combinations_ < needed; combinations_ *= draw.outcomes) place_values_[id].push_back(combinations_);
    }
  }

 private:
  bool is_enumerated(const Node& node, Op op) const {
    return node.op == op && in.symbols->draws[node.draw()].chosen == Estimator::enumerate;
  }

  void copy_top_level() override {
    const auto copy_stage = [&](ir::Stage which) {
      for (const Id id : in.loops[ir::top].body) {
        if (live[id] && stage[id] == which) now[id] = rewrite(id);
      }
    };
    sums_.assign(in.symbols->objectives() + 1, out.constant(0));
    sums_.back() = out.constant(log_equal_shares());
    copy_stage(ir::Stage::run);
    combination_ = out.open_loop(combinations_);
    copy_stage(ir::Stage::sample);
    const Id mass = out.make(Op::exp, {sums_.back()});
    const Id impossible = out.make(Op::equal, {mass, out.constant(0)});
    for (int objective = 0; objective < in.symbols->objectives(); ++objective) {
      out.make(Op::cost, {out.select(impossible, out.constant(0), out.mul(mass, sums_[objective]))},
               with::objective(objective));
    }
    out.close_loop();
  }

  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (is_enumerated(node, Op::draw)) return with_checks_of(node[0], outcome(id));
    if (node.op == Op::cost) return sums_[node.objective()] = out.add(sums_[node.objective()], now[node[0]]);
    if (!is_enumerated(node, Op::density)) return copy(id);
    // After its loop has ended a draw has no effect, so its outcomes share the mass equally. The loop may skip those
    // steps, so every step is given that share beforehand, and one that is running puts its own mass in its place.
    const Id log_outcomes = out.constant(can_be_skipped(node) ? std::log(in.symbols->draws[node.draw()].outcomes) : 0);
    const auto density = node.as<ir::Density>();
    const Id change = out.select(now[density.mask], out.add(now[density.log_density], log_outcomes), out.constant(0));
    return sums_.back() = out.add(sums_.back(), change);
  }

  bool can_be_skipped(const Node& density) const { return !in.is_constant(density.as<ir::Density>().mask, 1); }

  double log_equal_shares() const {
    double sum = 0;
    for (const Node& node : in.nodes) {
      if (!is_enumerated(node, Op::density) || !can_be_skipped(node)) continue;
      sum -= static_cast<double>(place_values_[node.as<ir::Density>().draw].size()) *
             std::log(in.symbols->draws[node.draw()].outcomes);
    }
    return sum;
  }

  Id instance(LoopId loop) {
    if (loop == ir::top) return out.integer(0);
    return out.affine(instance(in.loops[loop].parent), in.loops[loop].count, now[in.loops[loop].index]);
  }

  Id outcome(Id draw) {
    Id digit = out.integer(0);
    if (!place_values_[draw].empty()) {
      const Id place_value =
          out.load(out.table(place_values_[draw], ir::Type::integer), instance(in[draw].region), 1, 1);
      digit = out.make(Op::int_mod, {out.make(Op::int_div, {combination_, place_value}),
                                     out.integer(in.symbols->draws[in[draw].draw()].outcomes)});
    }
    return in[draw].type == ir::Type::real ? out.make(Op::to_real, {digit}) : digit;
  }

  /// The sampler is dropped, but not the checks on its result.
  Id with_checks_of(Id sampled, Id value) {
    const Node& node = in[sampled];
    if (node.op != Op::checked) return value;
    const auto [inner, condition, shown] = node.as<ir::Checked>();
    return out.remake(node, {with_checks_of(inner, value), now[condition], now[shown]});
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

  int combinations_ = 1;
  std::vector<std::vector<double>> place_values_;  // of each instance of a draw
  Id combination_ = none;
  std::vector<Id> sums_;  // each objective's costs so far, then the log mass
  std::vector<std::vector<Id>> carried_;
};

}  // namespace

Graph enumerate_draws(const Graph& graph) { return Enumerator(graph).run(); }

}  // namespace montegrad::passes
