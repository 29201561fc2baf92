// Tells a 0 that is part of a model's structure, as in vol * sqrt(count), from one that is a mistake.
#include <algorithm>

#include "host/trace/tracer.hpp"
#include "montegrad/primitives.hpp"

namespace montegrad {
namespace {

using ir::Id;
using ir::Op;

constexpr int max_depth = 8;

bool is_count_or_data(const ir::Graph& g, Id x, int depth) {
  const ir::Node& node = g[x];
  if (node.type != ir::Type::real || node.op == Op::constant || node.op == Op::table) return true;
  if (node.op == Op::draw) return g.symbols->draws[node.draw()].discrete;
  if (node.op == Op::input) return !g.symbols->inputs[node.input()].is_param;
  const bool is_exact = node.op == Op::add || node.op == Op::sub || node.op == Op::to_real || node.op == Op::load;
  return is_exact && depth < max_depth &&
         std::ranges::all_of(node.operands, [&](Id part) { return is_count_or_data(g, part, depth + 1); });
}

Id has_zero_factor(ir::Builder& b, Id x, int depth) {
  const ir::Node node = b[x];
  if (depth == max_depth || node.op == Op::constant) return b.boolean(false);
  if (node.op == Op::checked) return has_zero_factor(b, node[0], depth);
  if (node.op == Op::sqrt || node.op == Op::div) return has_zero_factor(b, node[0], depth + 1);
  if (node.op == Op::mul) {
    const Id first = has_zero_factor(b, node[0], depth + 1);
    const Id second = has_zero_factor(b, node[1], depth + 1);
    return b.graph().is_constant(first, 0)    ? second
           : b.graph().is_constant(second, 0) ? first
                                              : b.make(Op::either, {first, second});
  }
  // A lone input of 0 is more likely a mistake.
  const bool counts = is_count_or_data(b.graph(), x, 0) && (depth > 0 || !node.is_fixed());
  return counts ? b.make(Op::equal, {x, b.constant(0)}) : b.boolean(false);
}

}  // namespace

std::optional<Bool> detail::has_zero_factor(Real x) {
  trace::Tracer& t = trace::Tracer::current();
  const Id found = montegrad::has_zero_factor(t.b, t.node(x), 0);
  return t.b.graph().is_constant(found, 0) ? std::nullopt : std::optional(t.wrap<Bool>(found));
}

}  // namespace montegrad
