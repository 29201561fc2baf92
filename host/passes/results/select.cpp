#include "host/ir/rewriter.hpp"
#include "host/passes/results/results.hpp"

namespace montegrad::passes {
namespace {

class Selector : public ir::Rewriter {
 public:
  Selector(const Graph& graph, const Selection& selection) : Rewriter(graph, Builder::Mode::trace), s_(selection) {
    ir::Symbols& symbols = out.edit_symbols();
    symbols.precision = s_.precision;
    for (std::size_t k = 0; k < symbols.inputs.size(); ++k) symbols.inputs[k].is_param = s_.is_param[k] != 0;
    if (!s_.keeps_controls) symbols.controls.clear();
    for (ir::DrawInfo& draw : symbols.draws) draw.has_critic = draw.has_critic && s_.keeps_critics;
  }

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (!ir::is_effect(node.op)) return copy(id);
    if (!s_.effects[id] || (node.op == Op::cost && node.objective() > 0 && !s_.keeps_controls)) return none;
    if (node.op == Op::record) return out.make(Op::cost, {weighted(node)}, with::objective(0));
    if (node.op != Op::density || s_.keeps_critics) return copy(id);
    const auto [draw, log_density, mask, critic, low, high, value] = node.as<ir::Density>();
    return out.remake(node, {now[draw], now[log_density], now[mask], out.constant(0), now[low], now[high], now[value]});
  }

  Id weighted(const Node& record) {
    const Id x = now[record[0]];
    if (s_.weights == none) return x;
    const int length = out.symbols().inputs[s_.weights].length;
    const Id all = out.make(Op::input, ir::Type::real, length, {}, with::input(s_.weights));
    const Id own = out.load(all, out.integer(s_.first_weight.at(record.series())), 1, record.length);
    return out.make(record.length == 1 ? Op::mul : Op::dot, {own, x});
  }

  const Selection& s_;
};

}  // namespace

Flags find_noisy(const Graph& graph) {
  return ir::find_downstream(
      graph, [&](Id id) { return graph[id].op == Op::noise || graph[id].op == Op::draw; }, ir::every_edge);
}

Graph select_results(const Graph& trace, const Selection& selection) {
  const Graph selected = Selector(trace, selection).run();
  return ir::Rewriter(selected, Builder::Mode::trace).run();  // without what only the other effects read
}

}  // namespace montegrad::passes
