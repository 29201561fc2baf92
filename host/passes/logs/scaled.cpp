#include "host/passes/logs/scaled.hpp"

#include <cmath>
#include <numbers>

namespace montegrad::passes {

bool ScaledForms::passes_through(const Node& node, std::size_t k) {
  switch (node.op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::concat:
    case Op::carried: return true;
    case Op::select: return k > 0;
    case Op::scatter_add: return k != 1;
    case Op::checked:
    case Op::stop_gradient:
    case Op::load:
    case Op::repeat:
    case Op::row_sum:
    case Op::result:
    case Op::neg:
    case Op::abs:
    case Op::sqrt:
    case Op::pow:
    case Op::log1p:
    case Op::expm1: return k == 0;
    default: return false;
  }
}

Scaled ScaledForms::of(Id x) {
  constexpr int max_depth = 200;  // an unrolled chain could overflow the stack
  if (const auto found = known_.find(x); found != known_.end()) return found->second;
  ++depth_;
  Scaled form = depth_ > max_depth ? Scaled{} : derive(x);
  --depth_;
  if (form.log == none) form = {.rest = x};
  return known_[x] = form;
}

Scaled ScaledForms::in_full(Id x) {
  const auto [log, rest, is_held] = of(x);
  const int length = out_[x].length;
  return {out_.expand(log == none ? out_.constant(0) : log, length),
          out_.expand(rest == none ? out_.constant(1) : rest, length), is_held};
}

Id ScaledForms::log_of(Id x) {
  const auto [log, rest, is_held] = of(x);
  if (log == none) return call(Op::log, x);
  return out_.expand(rest == none ? log : out_.add(log, call(Op::log, rest)), out_[x].length);
}

Scaled ScaledForms::derive(Id x) {
  const Node n = out_[x];
  const double log_epsilon = is_single() ? -17 : -37;
  switch (n.op) {
    case Op::exp: return {n[0]};
    case Op::sigmoid: return {out_.neg(call(Op::softplus, out_.neg(n[0])))};
    case Op::softplus: return {out_.select(is_below(n[0], log_epsilon), n[0], call(Op::log, x))};
    case Op::erfc: return {log_erfc(x)};
    case Op::mul:
    case Op::div: return of_product(n);
    case Op::add:
    case Op::sub: return of_sum(n);
    case Op::row_sum: return of_row_sum(n);
    case Op::select:
    case Op::concat:
    case Op::scatter_add:  // only tabulate makes one, and that adds to each 0 once
    case Op::load:
    case Op::repeat:
    case Op::stop_gradient: return of_parts(n);
    default: break;
  }
  if (n.operands.empty() || !passes_through(n, 0) || has(n.op, trait::of_loop)) return {};
  const auto [log, rest, is_held] = of(n[0]);
  if (log == none) return {};
  const Id whole_rest = rest == none ? out_.constant(1) : rest;
  const auto raised = [&](Id power) {
    return Scaled{out_.mul(log, power), rest == none ? none : out_.make(Op::pow, {rest, power}), is_held};
  };
  switch (n.op) {
    case Op::checked: return {out_.make(Op::checked, {log, n[1], n[2]}, n.attribute), rest, is_held};
    case Op::sqrt: return raised(out_.constant(0.5));
    case Op::pow: return is_held || out_[n[1]].op == Op::constant ? raised(n[1]) : Scaled{};
    case Op::log1p:
    case Op::expm1: {  // each is its operand, if that is tiny
      const Id is_tiny = is_below(call(Op::abs, n[0]), std::exp(log_epsilon));
      return {out_.select(is_tiny, log, out_.constant(0)), out_.select(is_tiny, whole_rest, x), is_held};
    }
    default: return {log, call(n.op, whole_rest), is_held};
  }
}

Scaled ScaledForms::of_product(const Node& n) {
  const Scaled a = of(n[0]);
  const Scaled b = of(n[1]);
  if (a.log == none && b.log == none) return {};
  const auto join = [&](Op op, Id x, Id y, double neutral) {
    return y == none ? x : out_.make(op, {x == none ? out_.constant(neutral) : x, y});
  };
  const Id rest = join(n.op, a.rest, b.rest, 1);
  return {join(n.op == Op::mul ? Op::add : Op::sub, a.log, b.log, 0),
          rest != none && out_.graph().is_constant(rest, 1) ? none : rest, a.is_held || b.is_held};
}

Id ScaledForms::size_of(const Scaled& term) {
  const Id size = term.rest == none ? term.log : out_.add(term.log, call(Op::log, call(Op::abs, term.rest)));
  return call(Op::stop_gradient, out_.make(Op::max, {size, out_.constant(-1e30)}));
}

Id ScaledForms::shrunk(const Scaled& term, Id shift) {
  const Id exponent = out_.sub(term.log, shift);
  if (term.rest == none) return call(Op::exp, exponent);
  // Only where the rest is 0 can the exponent be large.
  const double most = is_single() ? 87 : 708;
  return out_.mul(term.rest, call(Op::exp, out_.select(is_below(exponent, most), exponent, out_.constant(most))));
}

Scaled ScaledForms::of_sum(const Node& n) {
  for (const int k : {0, 1}) {
    if (n.op == Op::sub || out_[n[k]].op != Op::constant || !(out_[n[k]].value > 0)) continue;
    const Scaled other = of(n[1 - k]);
    if (other.rest != none) return {};
    const Id log_constant = call(Op::log, n[k]);
    return {out_.add(log_constant, call(Op::softplus, out_.sub(other.log, log_constant)))};
  }
  const Scaled a = of(n[0]);
  const Scaled b = of(n[1]);
  if (a.log == none || b.log == none) return {};
  const Id first_size = size_of(a);
  const Id shift = out_.make(Op::max, {first_size, size_of(b)});
  const Id first_term = shrunk(a, shift);
  return {shift, out_.make(n.op, {first_term, shrunk(b, shift)}), a.is_held || b.is_held};
}

/// Any other sum is left alone: most are logsumexp's, which has its own shift.
Scaled ScaledForms::of_row_sum(const Node& n) {
  const Scaled terms = of(n[0]);
  if (!terms.is_held) return {};
  const int length = out_[n[0]].length;
  const Id shift = out_.make(Op::row_max, {out_.expand(size_of(terms), length)}, n.attribute);
  const Id shrunk_terms = shrunk(terms, n.length == 1 ? shift : out_.repeat(shift, n.width()));
  return {shift, out_.make(Op::row_sum, {out_.expand(shrunk_terms, length)}, n.attribute), true};
}

/// For an operation that only moves elements about.
Scaled ScaledForms::of_parts(const Node& n) {
  bool has_log = false, has_rest = false, is_held = false;
  for (std::size_t k = 0; k < n.operands.size(); ++k) {
    if (!passes_through(n, k)) continue;
    const Scaled part = of(n[k]);
    has_log |= part.log != none;
    has_rest |= part.rest != none;
    is_held |= part.is_held;
  }
  if (!has_log) return {};
  const auto moved = [&](Id Scaled::* which) {
    std::vector<Id> operands = n.operands;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (passes_through(n, k)) operands[k] = in_full(n[k]).*which;
    }
    return out_.make(n.op, n.type, n.length, operands, n.attribute);
  };
  return {moved(&Scaled::log), has_rest ? moved(&Scaled::rest) : none, is_held};
}

/// Far out, erfc(x) = exp(-x^2) / (x sqrt(pi)) * (1 - r + 3 r^2 - 15 r^3 + ...), where r = 1 / (2 x^2).
Id ScaledForms::log_erfc(Id erfc) {
  const Id x = out_[erfc][0];
  const Id one = out_.constant(1);
  const Id square = out_.mul(x, x);
  const Id r = out_.div(out_.constant(0.5), square);
  Id series = one;
  for (int odd = is_single() ? 9 : 11; odd > 0; odd -= 2)
    series = out_.sub(one, out_.mul(out_.mul(r, out_.constant(odd)), series));
  const Id is_near = is_below(x, is_single() ? 6 : 20);
  const Id scaled = out_.mul(series, out_.div(out_.constant(std::numbers::inv_sqrtpi), x));
  const Id log = call(Op::log, out_.select(is_near, erfc, scaled));
  return out_.sub(log, out_.select(is_near, out_.constant(0), square));
}

}  // namespace montegrad::passes
