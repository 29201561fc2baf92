#include "host/passes/analysis/motion.hpp"

namespace montegrad::passes {

Motion::Motion(const Graph& graph, const Flags& parametric, Builder& out, const std::vector<Id>& now)
    : in_(graph), parametric_(parametric), out_(out), now_(now), zero_(out.constant(0)), one_(out.constant(1)) {
  motion_.reserve(parametric.size());
  for (const auto moves : parametric) motion_.push_back(moves != 0 ? one_ : zero_);
}

void Motion::follow(Id id) { motion_[id] = find(in_[id], now_[id]); }
void Motion::carry(Id carried) { motion_[carried] = out_.carry(in_full(in_[carried][0])); }
void Motion::set_next(Id carried) { out_.set_next(motion_[carried], in_full(in_[carried][1])); }

Id Motion::either(Id a, Id b) {
  return a == zero_ || b == one_ || a == b ? b : b == zero_ || a == one_ ? a : out_.make(Op::max, {a, b});
}

Id Motion::both(Id a, Id b) { return a == zero_ || b == zero_ ? zero_ : out_.mul(a, b); }

Id Motion::find(const Node& node, Id result) {
  const auto moves = [&](std::size_t k) { return motion_[node[k]]; };
  const auto moves_unless_zero = [&](int k, Id factor) { return both(moves(k), nonzero(factor)); };
  const auto moves_if_chosen = [&](int k, Id chosen) {
    return both(moves(k), where(Op::equal, now_[node[k]], chosen));
  };
  switch (node.op) {
    case Op::checked: return moves(0);
    case Op::result: return out_.result(moves(0));
    case Op::select: return out_.select(now_[node[0]], moves(1), moves(2));
    case Op::mul: return either(moves_unless_zero(0, now_[node[1]]), moves_unless_zero(1, now_[node[0]]));
    case Op::div: return either(moves(0), moves_unless_zero(1, now_[node[0]]));
    case Op::pow: return either(moves_unless_zero(0, now_[node[1]]), moves_unless_zero(1, result));
    // Once these have rounded to their limit, what they leave out is too rare to matter.
    case Op::exp:
    case Op::softplus: return moves_unless_zero(0, result);
    case Op::sigmoid: return moves_unless_zero(0, out_.mul(result, out_.sub(one_, result)));
    case Op::erfc: return moves_unless_zero(0, out_.mul(result, out_.sub(out_.constant(2), result)));
    case Op::erf:
    case Op::tanh: return both(moves(0), where(Op::less, out_.make(Op::abs, {result}), one_));
    case Op::min:
    case Op::max: return either(moves_if_chosen(0, result), moves_if_chosen(1, result));
    case Op::row_max: {
      const Id chosen = moves_if_chosen(0, out_.repeat(result, node.width()));
      return out_.make(Op::row_max, {out_.expand(chosen, in_[node[0]].length)}, node.attribute);
    }
    case Op::concat:
    case Op::load:
    case Op::repeat:
    case Op::transpose:
    case Op::scatter_add:
    case Op::row_sum:
    case Op::row_cumsum: return through_array(node);
    case Op::dot:
    case Op::matvec: return through_product(node);
    default: {
      Id any = ir::is_elementwise(node.op) ? zero_ : one_;
      for (std::size_t k = 0; k < node.operands.size(); ++k) any = either(any, moves(k));
      return any;
    }
  }
}

Id Motion::through_array(const Node& node) {
  std::vector<Id> operands;
  bool all_move = true;
  for (const Id x : node.operands) {
    const bool is_index = in_[x].type != ir::Type::real;
    operands.push_back(is_index ? now_[x] : in_full(x));
    all_move = all_move && (is_index || motion_[x] == one_);
  }
  return all_move ? one_ : out_.make(Op::min, {out_.remake(node, operands), one_});
}

/// To follow both sides would cost as much again as a network's layers do.
Id Motion::through_product(const Node& node) {
  if (parametric_[node[0]] && parametric_[node[1]]) return one_;
  const auto side = [&](Id x) { return parametric_[x] ? in_full(x) : out_.make(Op::abs, {now_[x]}); };
  return nonzero(out_.remake(node, {side(node[0]), side(node[1])}));
}

}  // namespace montegrad::passes
