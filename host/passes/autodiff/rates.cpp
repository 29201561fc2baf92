#include "host/passes/autodiff/rates.hpp"

#include "host/passes/autodiff/partials.hpp"
#include "host/passes/autodiff/triangular.hpp"

namespace montegrad::passes {

Rates::Rates(const Graph& graph, Flags followed, Builder& out, const std::vector<Id>& now)
    : in_(graph),
      out_(out),
      now_(now),
      zero_(out.constant(0)),
      followed_(std::move(followed)),
      parametric_(find_parametric(graph)),
      is_carried_(graph.size()),
      rate_(graph.size(), zero_) {}

void Rates::follow(Id id) {
  if (followed_[id] && !ir::is_effect(in_[id].op)) rate_[id] = find(id);
}

void Rates::begin_body(LoopId loop) {
  for (const Id c : in_.loops[loop].carried) {
    if (!followed_[c]) continue;
    rate_[c] = in_place_of_carrying(c);
    is_carried_[c] = rate_[c] == none ? 1 : 0;
    if (is_carried_[c]) rate_[c] = out_.carry(in_full(in_[c][0]));
  }
}

void Rates::end_body(LoopId loop) {
  for (const Id c : in_.loops[loop].carried) {
    if (is_carried_[c]) out_.set_next(rate_[c], in_full(in_[c][1]));
  }
}

Id Rates::find(Id id) {
  const Node& node = in_[id];
  switch (node.op) {
    case Op::input: return of_input(node);
    case Op::result: return is_carried_[node[0]] ? out_.result(rate_[node[0]]) : rate_[node[0]];
    case Op::select: return out_.select(now_[node[0]], rate_[node[1]], rate_[node[2]]);
    case Op::row_max: return of_row_max(id);
    case Op::dot:
    case Op::outer:
    case Op::matvec: return of_product(node);
    case Op::cholesky: return rate_of_factor(out_, now_[id], in_full(node[0]));
    case Op::solve: {
      const Id taken = moves(node[0]) ? rate_of_product(out_, in_full(node[0]), now_[id], node.is_transposed()) : zero_;
      return out_.remake(node, {now_[node[0]], out_.sub(in_full(node[1]), taken)});
    }
    case Op::score: return out_.select(now_[node.as<ir::Score>().mask], rate_[node[0]], zero_);
    case Op::attach: return by_chain_rule(id);
    default: break;
  }
  if (ir::is_mark(node.op)) return rate_[node[0]];
  if (ir::is_elementwise(node.op)) return by_chain_rule(id);
  std::vector<Id> operands = node.operands;  // it is linear
  for (Id& x : operands) x = in_[x].type == ir::Type::real ? in_full(x) : now_[x];
  return out_.remake(node, operands);
}

Id Rates::by_chain_rule(Id id) {
  const Node& node = in_[id];
  const Application f = application_of(in_, id, now_, parametric_);
  Id sum = zero_;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    if (moves(node[k]) && is_differentiable(in_, node, k))
      sum = out_.add(sum, chain(out_, f, k, rate_[node[k]], has(node.op, trait::singular)));
  }
  return sum;
}

Id Rates::of_product(const Node& node) {
  const Id left = moves(node[0]) ? out_.remake(node, {in_full(node[0]), now_[node[1]]}) : zero_;
  return moves(node[1]) ? out_.add(left, out_.remake(node, {now_[node[0]], in_full(node[1])})) : left;
}

Id Rates::of_row_max(Id id) {
  const Node& node = in_[id];
  const Id is_largest = out_.make(Op::equal, {now_[node[0]], out_.repeat(now_[id], node.width())});
  const auto among_largest = [&](Id x) {
    return out_.make(Op::row_sum, {out_.select(is_largest, x, zero_)}, node.attribute);
  };
  const Id sum = among_largest(rate_[node[0]]);
  return out_.div(sum, among_largest(out_.constant(1)));
}

}  // namespace montegrad::passes
