#include "host/passes/jumps/inverses.hpp"

#include <cmath>
#include <numbers>

namespace montegrad::passes::jumps {

std::optional<Inverse> inverse_of(Sketch& s, Op op, Id level) {
  const auto number = [&](double x) { return s.constant(x); };
  const auto log1p_of_minus = [&] { return s.call(Op::log1p, s.neg(level)); };
  const auto between = [&](double low, double high, Id inside) {
    if (std::isfinite(high)) inside = s.select(s.less(level, number(high)), inside, s.infinity());
    if (low == 0 && s.sign(level).is_positive()) return inside;
    return s.select(s.less(number(low), level), inside, s.infinity(-1));
  };
  /// The x at which erfc(-x) is y.
  const auto of_erfc = [&](Id y) {
    return s.mul(s.call(Op::normal_quantile, s.mul(y, number(0.5))), number(1 / std::numbers::sqrt2));
  };
  switch (op) {
    case Op::neg: return Inverse{s.neg(level), true};
    case Op::log: return Inverse{s.call(Op::exp, level)};
    case Op::log1p: return Inverse{s.call(Op::expm1, level)};
    case Op::exp: return Inverse{between(0, HUGE_VAL, s.call(Op::log, level))};
    case Op::expm1: return Inverse{between(-1, HUGE_VAL, s.call(Op::log1p, level))};
    case Op::sqrt: return Inverse{s.select(s.less(level, number(0)), s.infinity(-1), s.mul(level, level))};
    case Op::softplus:
      return Inverse{between(0, HUGE_VAL, s.add(level, s.call(Op::log, s.neg(s.call(Op::expm1, s.neg(level))))))};
    case Op::sigmoid: return Inverse{between(0, 1, s.sub(s.call(Op::log, level), log1p_of_minus()))};
    case Op::tanh:
      return Inverse{between(-1, 1, s.mul(number(0.5), s.sub(s.call(Op::log1p, level), log1p_of_minus())))};
    case Op::erf: return Inverse{between(-1, 1, of_erfc(s.add(level, number(1))))};
    case Op::erfc: return Inverse{s.neg(between(0, 2, of_erfc(level))), true};
    case Op::normal_quantile:
      return Inverse{s.mul(number(0.5), s.call(Op::erfc, s.mul(level, number(-1 / std::numbers::sqrt2))))};
    default: return std::nullopt;
  }
}

}  // namespace montegrad::passes::jumps
