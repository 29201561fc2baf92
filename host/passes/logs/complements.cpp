#include "host/passes/logs/complements.hpp"

namespace montegrad::passes {

Id Complements::find(Id x, int sign) {
  const Id one = out_.constant(1);
  if (const auto found = declared_.find(x); found != declared_.end()) {
    const Id log = sign < 0 ? found->second.first : found->second.second;
    if (log == none) return none;
    const Id sum = sign < 0 ? out_.sub(one, x) : out_.add(one, x);
    forms_.declare(sum, {.log = log, .is_held = true});
    return sum;
  }
  const Node n = out_[x];
  switch (n.op) {
    case Op::checked:
    case Op::stop_gradient:
    case Op::load:
    case Op::repeat: {
      std::vector<Id> operands = n.operands;
      operands[0] = find(n[0], sign);
      return operands[0] == none ? none : out_.make(n.op, n.type, n.length, operands, n.attribute);
    }
    case Op::neg: return find(n[0], -sign);
    case Op::erf: return call(Op::erfc, -sign, n[0]);
    case Op::tanh: return out_.mul(out_.constant(2), call(Op::sigmoid, 2 * sign, n[0]));
    case Op::expm1: return sign > 0 ? call(Op::exp, 1, n[0]) : none;
    default: return sign < 0 ? one_minus(n) : none;
  }
}

Id Complements::one_minus(const Node& x) {
  const Graph& g = out_.graph();
  switch (x.op) {
    case Op::sigmoid: return call(Op::sigmoid, -1, x[0]);
    case Op::exp: return out_.neg(call(Op::expm1, 1, x[0]));
    case Op::sub: return g.is_constant(x[0], 1) ? x[1] : none;
    case Op::div:  // a / (a + b)
      if (g[x[1]].op != Op::add || (g[x[1]][0] != x[0] && g[x[1]][1] != x[0])) return none;
      return out_.div(g[x[1]][g[x[1]][0] == x[0] ? 1 : 0], x[1]);
    case Op::mul:
      if (x[0] == x[1] && g[x[0]].op == Op::tanh) {
        const Id below = find(x[0], -1);
        return out_.mul(below, find(x[0], 1));
      }
      for (const int k : {0, 1}) {  // the normal CDF
        if (g.is_constant(x[k], 0.5) && g[x[1 - k]].op == Op::erfc)
          return out_.mul(x[k], call(Op::erfc, -1, g[x[1 - k]][0]));
      }
      return none;
    default: return none;
  }
}

}  // namespace montegrad::passes
