#include "host/passes/logs/complements.hpp"

#include <cmath>

namespace montegrad::passes {

Id Complements::find(Id x, int sign) {
  constexpr int max_depth = 32;
  if (const auto found = declared_.find(x); found != declared_.end()) {
    const Id log = sign < 0 ? found->second.first : found->second.second;
    if (log == none) return none;
    const Id sum = sign < 0 ? out_.sub(one(), x) : out_.add(one(), x);
    forms_.declare(sum, {.log = log, .is_held = true});
    return sum;
  }
  if (const auto found = known_.find({x, sign}); found != known_.end()) return found->second;
  ++depth_;
  const Id sum = depth_ > max_depth ? none : derive(Node(out_[x]), sign);
  --depth_;
  return known_[{x, sign}] = sum;
}

Id Complements::derive(const Node& x, int sign) {
  switch (x.op) {
    case Op::checked:
    case Op::stop_gradient:
    case Op::load:
    case Op::repeat:
    case Op::select:
    case Op::concat: return of_parts(x, sign);
    case Op::neg: return find(x[0], -sign);
    case Op::erf: return call(Op::erfc, -sign, x[0]);
    case Op::tanh: return out_.mul(out_.constant(2), call(Op::sigmoid, 2 * sign, x[0]));
    case Op::expm1: return sign > 0 ? call(Op::exp, 1, x[0]) : none;
    default: break;
  }
  if (sign > 0) return none;
  switch (x.op) {
    case Op::sigmoid: return call(Op::sigmoid, -1, x[0]);
    case Op::exp: return out_.neg(call(Op::expm1, 1, x[0]));
    case Op::sub: return out_.graph().is_constant(x[0], 1) ? x[1] : none;
    case Op::pow:
      return forms_.of(x[0]).rest == none ? out_.neg(call(Op::expm1, 1, out_.mul(x[1], forms_.log_of(x[0])))) : none;
    case Op::add: return of_mixture(x);
    case Op::mul: return of_product(x);
    case Op::div: {
      const Node sum = out_[x[1]];
      if (out_.graph().is_constant(x[1], 2)) return of_half(x[0]);
      if (sum.op != Op::add || (sum[0] != x[0] && sum[1] != x[0])) return none;
      return out_.div(sum[sum[0] == x[0] ? 1 : 0], x[1]);  // from a / (a + b)
    }
    default: return none;
  }
}

Id Complements::as_written(Id x, int sign) {
  const Id exact = find(x, sign);
  return exact != none ? exact : sign < 0 ? out_.sub(one(), x) : out_.add(one(), x);
}

/// For an operation that only moves elements about.
Id Complements::of_parts(const Node& x, int sign) {
  std::vector<Id> operands = x.operands;
  bool gains = false;
  for (std::size_t k = 0; k < operands.size(); ++k)
    gains |= ScaledForms::passes_through(x, k) && find(x[k], sign) != none;
  if (!gains) return none;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (ScaledForms::passes_through(x, k)) operands[k] = out_.expand(as_written(x[k], sign), out_[x[k]].length);
  }
  return out_.make(x.op, x.type, x.length, operands, x.attribute);
}

/// 1 - x / 2, for the usual ways to write a CDF.
Id Complements::of_half(Id x) {
  const Node n = out_[x];
  Id gap = n.op == Op::erfc ? call(Op::erfc, -1, n[0]) : none;
  for (std::size_t k = 0; k < n.operands.size() && gap == none; ++k) {
    if (n.op == Op::add && out_.graph().is_constant(n[k], 1)) gap = find(n[1 - k], -1);
    if (n.op == Op::mul && out_.graph().is_constant(n[k], 2)) return find(n[1 - k], -1);
  }
  return gap == none ? none : out_.mul(out_.constant(0.5), gap);
}

bool Complements::is_probability(Id x, int depth) const {
  const Node& n = out_[x];
  if (n.op == Op::sigmoid || n.op == Op::tanh || declared_.contains(x)) return true;
  if (n.op == Op::load || n.op == Op::repeat || ir::is_mark(n.op)) return is_probability(n[0], depth);
  if (n.op != Op::mul || depth == 0) return false;
  const auto is_half_of_erfc = [&](int k) {
    return out_.graph().is_constant(n[k], 0.5) && out_[n[1 - k]].op == Op::erfc;
  };
  return is_half_of_erfc(0) || is_half_of_erfc(1) ||
         (is_probability(n[0], depth - 1) && is_probability(n[1], depth - 1));
}

Id Complements::of_product(const Node& x) {
  for (const int k : {0, 1}) {
    if (out_.graph().is_constant(x[k], 0.5)) return of_half(x[1 - k]);
  }
  if (!is_probability(x[0]) || !is_probability(x[1])) return none;
  const Id first = as_written(x[0], -1);
  if (x[0] == x[1] && out_[x[0]].op == Op::tanh) return out_.mul(first, find(x[0], 1));
  return out_.add(first, out_.mul(x[0], as_written(x[1], -1)));
}

/// For w * p + (1 - w) * q, where p or q may be left out for 1.
Id Complements::of_mixture(const Node& x) {
  const auto splits = [&](Id term) {
    std::vector<std::pair<Id, Id>> ways{{term, one()}};
    if (const Node& n = out_[term]; n.op == Op::mul) ways.insert(ways.end(), {{n[0], n[1]}, {n[1], n[0]}});
    return ways;
  };
  const auto add_to_one = [&](Id w, Id v) {
    if (out_[w].op == Op::constant && out_[v].op == Op::constant)
      return std::abs(out_[w].value + out_[v].value - 1) < 1e-15;
    return find(w, -1) == v || find(v, -1) == w;
  };
  const auto second_splits = splits(x[1]);
  for (const auto& [w, p] : splits(x[0])) {
    for (const auto& [v, q] : second_splits) {
      if ((find(p, -1) == none && find(q, -1) == none) || !add_to_one(w, v)) continue;
      const Id first = p == one() ? none : out_.mul(w, as_written(p, -1));
      const Id second = q == one() ? none : out_.mul(v, as_written(q, -1));
      return first == none ? second : second == none ? first : out_.add(first, second);
    }
  }
  return none;
}

}  // namespace montegrad::passes
