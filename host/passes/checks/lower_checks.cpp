// Turns checks into effects. In select(x > 0, f(checked(x)), 0) the check fails in samples that never use it, so a
// failure counts only if its value reaches a cost.
//
// A check whose value always does fails on the spot. Any other becomes a code, 0 for none, that travels beside the
// value:
//
//   code(checked(v, ok))  = max(code(v), ok ? 0 : the check's own)
//   code(select(c, a, b)) = max(code(c), c ? code(a) : code(b))
//   code(f(a, b))         = max(code(a), code(b))
//
// and round loops. Each cost fails unless its code is 0.
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/checks/checks.hpp"

namespace montegrad::passes {
namespace {

bool carries_faults(const Node& node, std::size_t k) {
  if (node.op == Op::if_sound || node.op == Op::unchecked) return false;
  return node.op == Op::checked ? k == 0 : node.op == Op::attach ? k < 2 : is_data_edge(node, k);
}

bool is_always_read(const Node& node, std::size_t k) {
  const bool may_skip =
      (node.op == Op::select && node.seam() != ir::Seam::support) || node.op == Op::both || node.op == Op::either;
  return carries_faults(node, k) && (k == 0 || !may_skip);
}

class CheckLowerer : public ir::Rewriter {
 public:
  explicit CheckLowerer(const Graph& graph)
      : Rewriter(graph),
        always_(ir::find_upstream(
            graph, [&](Id id) { return graph[id].op == Op::cost || graph[id].op == Op::write; }, is_always_read)),
        may_fault_(ir::find_downstream(
            graph, [&](Id id) { return graph[id].op == Op::checked && !always_[id]; }, carries_faults)),
        no_fault_(out.integer(0)),
        fault_(graph.size(), no_fault_) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (may_fault_[id] && node.op != Op::loop) fault_[id] = inherited_fault(node);
    switch (node.op) {
      case Op::checked: {
        const auto [value, condition, shown] = node.as<ir::Checked>();
        const Id code = out.integer(ir::code_of_check(node.check()));
        if (always_[id] && stage[condition] == ir::Stage::run && node.region != ir::top &&
            in[condition].region == ir::top) {
          hoisted_.emplace_back(now[condition], code);
        } else if (always_[id]) {
          out.make(Op::fail, {now[condition], code});
        } else {
          fault_[id] = worst(fault_[id], out.select(now[condition], no_fault_, code));
        }
        return now[value];
      }
      case Op::unchecked:
      case Op::with_faults: return now[node[0]];
      case Op::if_sound: return is_sound(node[1]);
      case Op::cost: out.make(Op::fail, {is_sound(node[0]), fault_[node[0]]}); return copy(id);
      case Op::density: {
        // A draw with bad arguments gets here only if it is unselected. Its score must not count.
        const auto [draw, log_density, mask, critic, low, high, value] = node.as<ir::Density>();
        const Id counts = out.make(Op::both, {now[mask], is_sound(draw)});
        return out.remake(node, {now[draw], now[log_density], counts, now[critic], now[low], now[high], now[value]});
      }
      default: return copy(id);
    }
  }

  void finish() override {
    for (const auto& [condition, code] : hoisted_) out.make(Op::fail, {condition, code});
  }

  Id is_sound(Id id) { return out.make(Op::int_equal, {fault_[id], no_fault_}); }

  Id worst(Id a, Id b) {
    const auto includes = [&](Id x, Id y) {
      return y == no_fault_ || x == y || (out[x].op == Op::int_max && (out[x][0] == y || out[x][1] == y));
    };
    return includes(a, b) ? a : includes(b, a) ? b : out.make(Op::int_max, {a, b});
  }

  Id inherited_fault(const Node& node) {
    if (node.op == Op::result) return out.result(fault_[node[0]]);
    const bool is_logic = node.op == Op::both || node.op == Op::either;
    if ((is_logic || node.op == Op::select) && !is_always_read(node, 1) && in[node[0]].length == 1) {
      const Id if_true = node.op == Op::either ? no_fault_ : fault_[node[1]];
      const Id if_false = node.op == Op::both ? no_fault_ : fault_[node.operands.back()];
      return worst(fault_[node[0]], out.select(now[node[0]], if_true, if_false));
    }
    Id fault = no_fault_;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      if (carries_faults(node, k)) fault = worst(fault, fault_[node[k]]);
    }
    return fault;
  }

  void begin_body(LoopId loop) override {
    for (const Id carried : in.loops[loop].carried) {
      if (live[carried] && may_fault_[carried]) fault_[carried] = out.carry(fault_[in[carried][0]]);
    }
  }

  void end_body(LoopId loop) override {
    for (const Id carried : in.loops[loop].carried) {
      if (live[carried] && may_fault_[carried]) out.set_next(fault_[carried], fault_[in[carried][1]]);
    }
  }

  Flags always_, may_fault_;
  Id no_fault_;
  std::vector<Id> fault_;
  std::vector<std::pair<Id, Id>> hoisted_;  // checks in loops that need inputs alone
};

}  // namespace

Graph lower_checks(const Graph& graph) { return CheckLowerer(graph).run(); }

}  // namespace montegrad::passes
