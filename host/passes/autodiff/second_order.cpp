// Each cost c becomes its own first-order estimator along the step,
//
//   dc + (c - baseline) * (the sum of d log q over the scored draws that c depends on),
//
// whose mean is the derivative of E c. That is an ordinary model, and the ordinary passes give its gradient, provided
// that they can see all of its jumps. So the slope of a kink is written as a jump, and so is that of a piece.
#include "host/passes/autodiff/second_order.hpp"

#include <fmt/core.h>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/autodiff/rates.hpp"
#include "host/passes/estimators/baselines.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

[[noreturn]] void refuse_second_order(Place place, std::string_view cause, std::string_view remedy) {
  throw MovedJump(fmt::format("{}: second derivatives were asked for, but {}. {}", place.text(), cause, remedy));
}

/// The values that a continuous draw reaches in any way. A kink of any other is never crossed by a small step.
Flags find_spread(const Graph& g) {
  return ir::find_downstream(
      g, [&](Id id) { return g[id].op == Op::noise; },
      [&](const Node& node, std::size_t k) {
        return node.op == Op::draw ? !g.symbols->draws[node.draw()].discrete : k == 0 || !ir::is_mark(node.op);
      });
}

class AlongStep : public Rates {
 public:
  AlongStep(const Graph& graph, const Step& step, const Flags& spread, Builder& out, const std::vector<Id>& now)
      : Rates(graph,
              find_active_from(graph,
                               [&](Id id) { return graph[id].op == Op::input && step.contains(graph[id].input()); }),
              out, now),
        step_(step),
        spread_(spread),
        stepped_(ir::find_downstream(
            graph, [&](Id id) { return graph[id].op == Op::input && step.contains(graph[id].input()); },
            is_data_edge)) {}

 private:
  Id of_input(const Node& input) override {
    return out_.make(Op::input, ir::Type::real, input.length, {}, with::input(step_.at(input.input())));
  }

  Id find(Id id) override {
    const Node& node = in_[id];
    switch (node.op) {
      case Op::select:
        if (node.seam() == ir::Seam::edge) require_no_crossing(node);
        return out_.select(now_[node[0]], of(node[1]), of(node[2]), seam_of_slope(node.seam()));
      case Op::min: return kink(id, now_[node[0]], now_[node[1]], of(node[0]), of(node[1]));
      case Op::max: return kink(id, now_[node[1]], now_[node[0]], of(node[0]), of(node[1]));
      case Op::abs: return kink(id, now_[node[0]], zero_, out_.neg(of(node[0])), of(node[0]));
      case Op::row_max: return spread_[id] ? of_largest(node) : Rates::find(id);
      case Op::unchecked: return out_.make(Op::unchecked, {of(node[0])});
      case Op::has_logs: {
        const auto [value, of_value, of_one_minus, of_one_plus] = node.as<ir::HasLogs>();
        return of_value == value ? of(value) : out_.mul(now_[id], of(of_value));  // the value may be clamped
      }
      case Op::log:
        if (const Node& x = in_[node[0]]; x.op == Op::has_logs && x[1] != x[0]) return of(x.as<ir::HasLogs>().of_value);
        break;
      case Op::attach: require_exact_slope(node); break;
      case Op::sub:
        if (in_[node[1]].op != Op::stop_gradient || in_[node[1]][0] != node[0]) break;
        refuse_second_order(
            node.place,
            "this is x - stop_gradient(x), as in straight_through, which stands in for a first derivative alone",
            "Use the relaxed value, or a discrete draw.");
      case Op::sqrt:
      case Op::pow: require_no_cusp(id); break;
      default: break;
    }
    return Rates::find(id);
  }

  static ir::Seam seam_of_slope(ir::Seam seam) {
    if (seam == ir::Seam::support) return ir::Seam::smooth;  // where that is a jump, the value's own select shows it
    return seam == ir::Seam::kink || seam == ir::Seam::in_sampler ? ir::Seam::jump : seam;
  }

  Id kink(Id id, Id low, Id high, Id if_less, Id otherwise) {
    return out_.select(out_.make(Op::less, {low, high}), if_less, otherwise,
                       spread_[id] ? ir::Seam::jump : ir::Seam::smooth);
  }

  Id of_largest(const Node& node) {
    constexpr int longest = 64;
    if (node.length > 1 || node.width() > longest) {
      refuse_second_order(node.place, fmt::format("this takes the largest or least of more than {} values", longest),
                          "Use logsumexp, which is smooth.");
    }
    const auto at = [&](Id array, int k) { return out_.load(array, out_.integer(k), 1, 1); };
    Id largest = at(now_[node[0]], 0), rate = at(in_full(node[0]), 0);
    for (int k = 1; k < node.width(); ++k) {
      const Id x = at(now_[node[0]], k);
      rate = out_.select(out_.make(Op::less, {largest, x}), at(in_full(node[0]), k), rate, ir::Seam::jump);
      largest = out_.make(Op::max, {largest, x});
    }
    return rate;
  }

  /// A boundary term is attached to a constant.
  void require_exact_slope(const Node& node) const {
    const auto [value, x, slope] = node.as<ir::Attach>();
    if (!moves(x) || in_[value].op == Op::constant || in_[slope].op == Op::exact_slope) return;
    refuse_second_order(node.place,
                        "this has a first derivative alone, as a custom_derivative has, and the cdf "
                        "and quantile of some distributions",
                        "Write your own with implicit::value.");
  }

  void require_no_crossing(const Node& select) const {
    if (!spread_[select[0]] || !stepped_[select[0]]) return;
    refuse_second_order(select.place,
                        "this cdf has a kink at the edge of its support, and a parameter moves a draw towards it",
                        "Write the cdf out, with min and max.");
  }

  void require_no_cusp(Id id) const {
    const Node &node = in_[id], &base = in_[node[0]];
    const bool is_smooth = node.op == Op::pow && in_[node[1]].op == Op::constant && in_[node[1]].value >= 1;
    if (is_smooth || !spread_[node[0]] || !moves(node[0])) return;
    const Id clamp = clamp_under(in_, id);
    const bool is_clamped_at_zero =
        clamp != none && (in_.is_constant(in_[clamp][0], 0) || in_.is_constant(in_[clamp][1], 0));
    if (!is_clamped_at_zero && base.op != Op::abs && (base.op != Op::mul || base[0] != base[1])) return;
    refuse_second_order(node.place,
                        "this is the root of a value that noise takes to 0, where its slope jumps or has no bound",
                        "Keep the value off 0, as in sqrt(max(x, floor)).");
  }

  const Step& step_;
  const Flags& spread_;
  Flags stepped_;
};

class Tangent : public ir::Rewriter {
 public:
  Tangent(const Graph& graph, const Step& step, std::optional<Sampling> sampling)
      : Rewriter(graph), spread_(find_spread(graph)), rates_(graph, step, spread_, out, now), sampling_(sampling) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op == Op::cost || node.op == Op::credit) return cost(id);
    if (node.op == Op::frozen_density) {
      refuse_second_order(node.place,
                          "this draw has path_derivative set, which drops a term that only the gradient can spare",
                          "Turn it off.");
    }
    now[id] = value(id);
    rates_.follow(id);
    return now[id];
  }

  Id value(Id id) {
    const Node& node = in[id];
    if (node.op == Op::exact_slope) return now[node[0]];
    if (node.op == Op::piece && spread_[node[1]] && in[node[0]].op == Op::search) {
      std::vector<Id> operands = in[node[0]].operands;
      for (Id& x : operands) x = now[in[x].op == Op::stop_gradient ? in[x][0] : x];
      return out.remake(in[node[0]], operands);
    }
    const bool is_comparison = node.op == Op::less || node.op == Op::less_equal || node.op == Op::equal;
    if (!is_comparison || spread_[id]) return copy(id);
    const auto frozen = [&](Id x) { return in[x].op == Op::constant ? now[x] : out.make(Op::stop_gradient, {now[x]}); };
    const Id left = frozen(node[0]);
    return out.remake(node, {left, frozen(node[1])});
  }

  Id cost(Id id) {
    const Node& node = in[id];
    const bool is_precondition = in[node[0]].op == Op::checked && in.is_constant(in[node[0]][0], 0);
    if (!rates_.moves(node[0])) return is_precondition ? copy(id) : none;
    // A boundary term's product with a score is found again, as the term of the jump in the cost that is credited.
    if (node.op == Op::credit && in[node[1]].op == Op::attach && in.is_constant(in[node[1]][0], 0)) return none;
    const Id rate = rates_.of(node[0]);
    return out.make(Op::cost, {node.op == Op::cost ? rate : out.mul(centred(now[node[1]]), rate)}, node.attribute);
  }

  Id centred(Id cost) {
    if (!sampling_) return cost;
    const Id own = out.make(Op::stop_gradient, {cost});
    return out.sub(cost, mean_of_others(out, own, out.boolean(true), *sampling_));
  }

  void begin_body(LoopId loop) override { rates_.begin_body(loop); }
  void end_body(LoopId loop) override { rates_.end_body(loop); }

  Flags spread_;
  AlongStep rates_;
  std::optional<Sampling> sampling_;
};

}  // namespace

Graph differentiate_along(const Graph& graph, const Step& step, std::optional<Sampling> sampling) {
  const Graph tangent = Tangent(graph, step, sampling).run();
  return ir::Rewriter(tangent).run();  // without the values that no slope reads
}

}  // namespace montegrad::passes
