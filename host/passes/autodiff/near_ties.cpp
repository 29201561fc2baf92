// With q = 9 and a demand of 9, min(3.3 * q, 3.3 * demand) ties on paper, but its sides can differ by a rounding: one
// is computed once in double, and the other in float32. A second kink, on q - demand, would still tie, and the two
// would disagree. So where no continuous noise keeps the sides apart, those that are within a rounding are made equal.
#include <algorithm>

#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/autodiff/corners.hpp"

namespace montegrad::passes {
namespace {

/// Appends the terms of a sum, and says whether they were few enough.
bool collect_terms(const Graph& g, Id x, std::vector<Id>& terms) {
  constexpr std::size_t most_terms = 8;
  if (g[x].op != Op::add && g[x].op != Op::sub && g[x].op != Op::neg) {
    terms.push_back(x);
    return true;
  }
  return std::ranges::all_of(g[x].operands,
                             [&](Id term) { return terms.size() < most_terms && collect_terms(g, term, terms); });
}

class TieSnapper : public ir::Rewriter {
 public:
  TieSnapper(const Graph& graph, std::vector<std::vector<Id>> terms) : Rewriter(graph), terms_(std::move(terms)) {}

 private:
  Id rewrite(Id id) override {
    if (terms_[id].empty()) return copy(id);
    std::vector<Id> sides = operands_of(id);
    Id size = out.constant(0);
    for (const Id term : terms_[id]) size = out.add(size, out.make(Op::abs, {now[term]}));
    const bool is_single = in.symbols->precision == Precision::float32 && !in[id].is_same_in_all_samples();
    const Id other = sides.size() == 2 ? sides[1] : out.constant(0);
    const Id gap = out.make(Op::abs, {out.sub(sides[0], other)});
    const Id is_near = out.make(Op::less, {gap, out.mul(size, out.constant(is_single ? 0x1p-23 : 0x1p-52))});
    const Id value = out.make(Op::stop_gradient, {out.select(is_near, other, sides[0])});
    sides[0] = out.make(Op::attach, {value, out.expand(sides[0], out[value].length), out.constant(1)});
    return out.remake(in[id], sides);
  }

  std::vector<std::vector<Id>> terms_;
};

}  // namespace

std::optional<Graph> snap_near_ties(const Graph& graph, const Flags& comparing) {
  if (std::ranges::count(comparing, 1) < 2) return std::nullopt;
  const Flags noisy = find_continuous(graph);
  std::vector<std::vector<Id>> terms(graph.size());
  bool has_work = false;
  for (Id id = 0; id < graph.size(); ++id) {
    const std::vector<Id>& sides = graph[id].operands;
    if (!comparing[id] || std::ranges::any_of(sides, [&](Id x) { return noisy[x]; })) continue;
    std::vector<Id> found;
    const bool is_short = std::ranges::all_of(sides, [&](Id x) { return collect_terms(graph, x, found); });
    const auto is_rounded = [&](Id x) { return graph[x].op == Op::mul || graph[x].op == Op::div; };
    if (!is_short || std::ranges::count_if(found, is_rounded) < 2) continue;
    terms[id] = std::move(found);
    has_work = true;
  }
  return has_work ? std::optional(TieSnapper(graph, std::move(terms)).run()) : std::nullopt;
}

}  // namespace montegrad::passes
