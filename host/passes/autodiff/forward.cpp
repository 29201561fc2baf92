// Reverse mode takes a sweep for each result, and forward mode one for each parameter. A cost c that is credited to
// scores S has the derivative
//
//   dc + c * (dS - the mean of the other samples' dS).
//
// Summed over a group, that is the leave-one-out baseline, moved from the many costs to the few scores.
#include "host/passes/autodiff/forward.hpp"

#include <deque>

#include "host/ir/rewriter.hpp"
#include "host/passes/autodiff/rates.hpp"

namespace montegrad::passes {
namespace {

class AlongElement : public Rates {
 public:
  AlongElement(const Graph& graph, const Flags& followed, int element, Builder& out, const std::vector<Id>& now)
      : Rates(graph, followed, out, now), element_(element) {}

 private:
  Id of_input(const Node& input) override {
    if (input.length == 1) return out_.constant(1);
    std::vector<double> step(input.length);
    step[element_] = 1;
    return out_.table(std::move(step));
  }

  int element_;
};

class ForwardMode : public ir::Rewriter {
 public:
  ForwardMode(const Graph& graph, int weights, const std::vector<int>& parameters, const BaselineSpec& baseline)
      : Rewriter(graph), baseline_(baseline) {
    ir::Symbols& symbols = out.edit_symbols();
    for (ir::InputInfo& input : symbols.inputs) input.is_param = false;
    symbols.inputs[weights].is_param = true;
    for (const int number : parameters) {
      const Flags followed =
          find_active_from(in, [&](Id id) { return in[id].op == Op::input && in[id].input() == number; });
      for (int k = 0; k < symbols.inputs[number].length; ++k) along_.emplace_back(in, followed, k, out, now);
    }
    symbols.tangents = static_cast<int>(along_.size());
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op != Op::credit) now[id] = ir::is_mark(node.op) ? now[node[0]] : copy(id);
    for (int objective = 0; AlongElement& rates : along_) {
      rates.follow(id);
      ++objective;
      if ((node.op != Op::cost && node.op != Op::credit) || !rates.moves(node[0])) continue;
      const Id rate = rates.of(node[0]);
      out.make(Op::cost, {node.op == Op::cost ? rate : out.mul(now[node[1]], centred(rate))},
               with::objective(objective));
    }
    return now[id];
  }

  Id centred(Id scores) {
    if (baseline_.kind == BaselineSpec::Kind::none) return scores;
    return out.sub(scores, mean_of_others(out, scores, out.make(Op::counted, {}), baseline_.sampling));
  }

  void begin_body(LoopId loop) override {
    for (AlongElement& rates : along_) rates.begin_body(loop);
  }
  void end_body(LoopId loop) override {
    for (AlongElement& rates : along_) rates.end_body(loop);
  }

  const BaselineSpec& baseline_;
  std::deque<AlongElement> along_;
};

}  // namespace

Graph differentiate_forward(const Graph& graph, int weights, const std::vector<int>& parameters,
                            const BaselineSpec& baseline) {
  return ForwardMode(graph, weights, parameters, baseline).run();
}

}  // namespace montegrad::passes
