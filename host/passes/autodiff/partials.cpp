#include "host/passes/autodiff/partials.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <stdexcept>

namespace montegrad::passes {
namespace {

/// For x > 0: the recurrence up to x + 10, and the asymptotic series there.
Id tetragamma(Builder& b, Id x) {
  constexpr int steps = 10;
  constexpr std::array series{-17.5, 691.0 / 210, -5.0 / 6, 0.3, -1.0 / 6, 1.0 / 6, -0.5};
  const auto inverse = [&](int k) { return b.div(b.constant(1), b.add(x, b.constant(k))); };
  const Id r = inverse(steps), r2 = b.mul(r, r);
  Id sum = b.constant(series[0]);
  for (const double c : std::span(series).subspan(1)) sum = b.add(b.mul(sum, r2), b.constant(c));
  sum = b.mul(r2, b.sub(b.mul(sum, r2), b.add(r, b.constant(1))));
  for (int k = steps - 1; k >= 0; --k) {
    const Id term = inverse(k);
    sum = b.sub(sum, b.mul(b.mul(term, term), b.add(term, term)));
  }
  return b.select(b.make(Op::less, {b.constant(0), x}), sum, b.constant(NAN));
}

Id local_derivative(Builder& b, const Application& f, std::size_t k) {
  const Id x = f.x[0];
  const Id one = b.constant(1);
  const auto call = [&](Op op, Id argument) { return b.make(op, {argument}); };
  const auto times = [&](double c, Id value) { return b.mul(b.constant(c), value); };
  const auto bell = [&] { return call(Op::exp, b.neg(b.mul(x, x))); };
  switch (f.op) {
    case Op::mul: return f.x[1 - k];
    case Op::attach: return f.x[2];  // its slope
    case Op::div: return k == 0 ? b.div(one, f.x[1]) : b.neg(b.div(f.y, f.x[1]));
    case Op::sqrt: return b.div(b.constant(0.5), f.y);
    case Op::pow:
      return k == 0 ? scale(b, f.x[1], b.make(Op::pow, {x, b.sub(f.x[1], one)}), true)
                    : scale(b, f.y, call(Op::log, x), true);
    case Op::exp: return f.y;
    case Op::expm1: return call(Op::exp, x);
    case Op::log: return b.div(one, x);
    case Op::log1p: return b.div(one, b.add(one, x));
    case Op::sin: return call(Op::cos, x);
    case Op::cos: return b.neg(call(Op::sin, x));
    case Op::tanh: return b.sub(one, b.mul(f.y, f.y));
    case Op::sigmoid: return b.mul(f.y, call(Op::sigmoid, b.neg(x)));  // 1 - y would round to 0 in the tail
    case Op::softplus: return call(Op::sigmoid, x);
    case Op::erf: return times(2 * std::numbers::inv_sqrtpi, bell());
    case Op::erfc: return times(-2 * std::numbers::inv_sqrtpi, bell());
    case Op::lgamma: return call(Op::digamma, x);
    case Op::digamma: return call(Op::trigamma, x);
    case Op::trigamma: return tetragamma(b, x);
    case Op::normal_quantile: return times(std::sqrt(2 * std::numbers::pi), call(Op::exp, times(0.5, b.mul(f.y, f.y))));
    default: throw std::logic_error("montegrad has no derivative for " + std::string(ir::info(f.op).name));
  }
}

Id first_is_chosen(Builder& b, const Application& f) {
  const bool is_min = f.op == Op::min;
  return b.make(f.first_wins_ties ? Op::less_equal : Op::less, {f.x[is_min ? 0 : 1], f.x[is_min ? 1 : 0]});
}

}  // namespace

Application application_of(const Graph& graph, Id id, const std::vector<Id>& now, const Flags& active) {
  Application f{graph[id].op, graph[id].operands, now[id],
                graph.symbols->ties == ir::Ties::first_side || !active[graph[id][0]]};
  for (Id& x : f.x) x = now[x];
  return f;
}

Id scale(Builder& b, Id d, Id factor, bool guarded) {
  if (b[factor].op == Op::neg) return b.neg(scale(b, d, b[factor][0], guarded));
  if (b[d].op == Op::neg) return b.neg(scale(b, b[d][0], factor, guarded));
  // Two factors that every sample shares are multiplied first.
  if (const Node product = b[d];
      !guarded && product.op == Op::mul && !product.is_same_in_all_samples() && b[factor].is_same_in_all_samples()) {
    for (const int k : {0, 1}) {
      if (b[product[k]].is_same_in_all_samples()) return b.mul(b.mul(product[k], factor), product[1 - k]);
    }
  }
  return b.make(guarded && b[factor].op != Op::noise ? Op::guarded_mul : Op::mul, {d, factor});
}

Id chain(Builder& b, const Application& f, std::size_t k, Id d, bool guarded) {
  const Id zero = b.constant(0);
  const auto only_if = [&](Id condition, bool holds) {
    return holds ? b.select(condition, d, zero) : b.select(condition, zero, d);
  };
  switch (f.op) {
    case Op::add: return d;
    case Op::sub: return k == 0 ? d : b.neg(d);
    case Op::neg: return b.neg(d);
    case Op::select: return only_if(f.x[0], k == 1);
    case Op::min:
    case Op::max: {
      if (b.symbols().ties != ir::Ties::halved) return only_if(first_is_chosen(b, f), k == 0);
      const std::size_t larger = f.op == Op::max ? k : 1 - k;
      return b.make(Op::guarded_mul, {b.make(Op::share_of_max, {f.x[larger], f.x[1 - larger]}), d});
    }
    case Op::abs:
      return b.select(b.make(Op::less, {f.x[0], zero}), b.neg(d), only_if(b.make(Op::less, {zero, f.x[0]}), true));
    case Op::attach:
      if (k == 0) return d;
      break;
    case Op::guarded_mul: {
      const Id product = scale(b, d, f.x[1 - k], true);
      return k == 0 ? product : b.select(b.make(Op::equal, {f.x[0], zero}), zero, product);
    }
    default: break;
  }
  return scale(b, d, local_derivative(b, f, k), guarded);
}

}  // namespace montegrad::passes
