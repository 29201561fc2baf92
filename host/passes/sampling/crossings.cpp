// Along one coordinate, a batch of n Sobol points has exactly one in each interval of width 1 / n. At a kink or a jump,
// only the point whose interval holds it can fall on either side, and if the kink is near the interval's end, every
// batch may put it on the same one. Their spread then leaves out the largest part of the error. So each batch counts
// the samples on one side, and a run warns if all the counts are equal.
#include <fmt/core.h>

#include "host/ir/rewriter.hpp"
#include "host/ir/work.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/sampling/sampling.hpp"

namespace montegrad::passes {
namespace {

/// With more than this many in a model, or at one place, their errors average out.
constexpr int most_crossings = 64;

class CrossingCounter : public ir::Rewriter {
 public:
  explicit CrossingCounter(const Graph& graph)
      : Rewriter(graph),
        active_(find_active(graph)),
        in_model_(ir::find_upstream(
            graph, [&](Id id) { return graph[id].op == Op::cost || graph[id].op == Op::write; },
            [&](const Node& node, std::size_t k) {
              const bool is_discrete = node.op == Op::draw && graph.symbols->draws[node.draw()].discrete;
              return !is_discrete && (k == 0 || !ir::is_mark(node.op));
            })) {}

 private:
  Id rewrite(Id id) override {
    const Node& node = in[id];
    const Id copied = copy(id);
    if (!in_model_[id] || node.is_same_in_all_samples() || counted_ == most_crossings) return copied;
    const Id side = side_of(id, copied);
    if (side == none || ir::repeats_of(in, node.region) * out[side].length > most_crossings) return copied;
    const std::string warning = fmt::format(
        "{}: every batch of Sobol points put the same number of samples on each side of this {}, so the errors may be "
        "far too small. Use another seed or sample count, or Sampling::independent.",
        node.place.text(), node.op == Op::draw ? "draw's outcomes" : ir::info(node.op).name);
    const int tally = ir::append(out.edit_symbols().tallies, {.warning = warning, .only_if_constant = true});
    out.make(Op::tally, {out.sum(side)}, with::tally(tally));
    ++counted_;
    return copied;
  }

  /// A whole number that changes where the node has a jump, or its slope does.
  Id side_of(Id id, Id copied) {
    const Node& node = in[id];
    const auto indicator = [&](Id condition) { return out.select(condition, out.constant(1), out.constant(0)); };
    const auto number = [&] { return node.type == ir::Type::real ? copied : out.make(Op::to_real, {copied}); };
    switch (node.op) {
      case Op::min:
      case Op::max:
      case Op::abs:
        if (!active_[id]) return none;
        return indicator(out.make(Op::less, {now[node[0]], node.op == Op::abs ? out.constant(0) : now[node[1]]}));
      case Op::select:
        return node.seam() == ir::Seam::jump || node.seam() == ir::Seam::kink ? indicator(now[node[0]]) : none;
      case Op::floor:
      case Op::to_int: return node.seam() == ir::Seam::jump ? number() : none;
      case Op::search: return number();
      case Op::draw: {
        const ir::DrawInfo& draw = in.symbols->draws[node.draw()];
        return draw.discrete && draw.outcomes <= most_crossings ? number() : none;
      }
      default: return none;
    }
  }

  Flags active_, in_model_;
  int counted_ = 0;
};

}  // namespace

Graph count_crossings(const Graph& graph) { return CrossingCounter(graph).run(); }

}  // namespace montegrad::passes
