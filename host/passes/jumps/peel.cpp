// Solves x > t for one pivot. Operations are peeled off the side that it moves, and undone on the other:
//
//   a * exp(z) + b > t   ->   z > log((t - b) / a),   for a > 0.
//
// Where the pivot is read more than once, an affine or exponential response has a root all the same. Each arm of a min,
// max or select is a new question, with a pivot of its own.
#include <fmt/core.h>

#include <cmath>

#include "host/passes/jumps/inverses.hpp"
#include "host/passes/jumps/thresholds.hpp"

namespace montegrad::passes::jumps {

Id Solver::along(Question q, Attempt a) {
  Responses& r = a.responses;
  if (--steps_left_ < 0) throw Unsolved{"what it compares has too many branches"};
  q = q.of(opened(q.x, r), opened(q.level, r));
  const Response x = r.of(q.x), level = r.of(q.level);
  if (q.x == q.level) return s_.boolean(q.asks == Question::Asks::at_least);
  if (!x.moves() && !level.moves()) {
    if (a.only_threshold != nullptr) throw Unsolved{"it cannot be solved for any one draw"};
    return ask(q);
  }
  if (!x.moves()) return s_.invert(along(q.reversed(), a));
  if (const Id found = a.only_threshold != nullptr ? none : by_shared_factor(q); found != none) return found;

  const bool is_alone = !level.moves();
  if (is_alone && q.x == r.coordinate()) return threshold(q.level, a);
  // A slope along the line knows its sign, where the factors that make it may not.
  constexpr int most_peeled = 100;
  if (is_alone && !(r.pivot().is_line() && x.kind == Response::Kind::affine) && ++a.peeled < most_peeled) {
    if (const Id found = peel(q, a); found != none) return found;
    if (const Id found = distribute(q, a); found != none) return found;
  }
  if (const Id found = x.kind == Response::Kind::exponential ? cancel(q, r) : none; found != none) return found;
  if (x.has_slope() && (is_alone || level.kind == x.kind)) return by_slope(q, a);
  if (const Id found = distribute(q, a); found != none) return found;
  if (const Id found = is_alone ? none : distribute(q.reversed(), a); found != none) return s_.invert(found);
  if (const Id found = a.only_threshold != nullptr ? none : split_inside(q, r); found != none) return found;

  obstacle_ = x.has_slope() && !is_alone ? q.level : q.x;
  switch (const Op op = s_[obstacle_].op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::row_sum: throw Unsolved{"its draw is used more than once, and not affinely"};
    default:
      if (!ir::is_elementwise(op) || op == Op::select) throw Unsolved{"it cannot be solved for any one draw"};
      throw Unsolved{fmt::format("it cannot be solved for a draw through this {}", ir::info(op).name)};
  }
}

/// Compares x with c * x, where x keeps its sign. `none` if that is not the question.
Id Solver::cancel(Question q, Responses& r) {
  const Id one = s_.constant(1);
  for (const bool is_level : {true, false}) {
    const Node product = s_[is_level ? q.level : q.x];
    const Id shared = is_level ? q.x : q.level;
    for (std::size_t k = 0; product.op == Op::mul && k < 2; ++k) {
      if (opened(product[k], r) != shared || r.moves(product[1 - k])) continue;
      const Question left = is_level ? q.of(one, product[1 - k]) : q.of(product[1 - k], one);
      const Id if_positive = ask(left);
      r.hold_still(is_negative(shared));
      return by_sign(shared, if_positive, s_.sign(shared).negative ? ask(q.of(left.level, left.x)) : none);
    }
  }
  return none;
}

/// The same value without its marks, and as arithmetic on single elements where only one of a vector moves.
Id Solver::opened(Id id, Responses& r) {
  const Pivot& pivot = r.pivot();
  const auto with_own_term = [&](Id sum, Id terms) {
    const Id own = s_.load(terms, pivot.element, 1, 1);
    const Id rest = s_.sub(sum, own);
    r.hold_still(rest);
    return s_.add(rest, own);
  };
  const auto moves_alone = [&](Id terms) { return r.moves(terms) && r.of(terms).reach == Response::Reach::own; };
  for (Id before = none; id != before && id != pivot.source;) {
    const Node node = s_[before = id];
    id = s_.unmarked(id);
    if (id != before || !r.moves(id)) continue;
    if (node.op == Op::dot && !r.of(id).has_slope()) id = s_.sum(s_.mul(node[0], node[1]));
    if (node.op == Op::row_sum && moves_alone(node[0])) id = with_own_term(id, node[0]);
    if (const Node terms = s_[node.op == Op::row_sum ? node[0] : id]; id == before && terms.op == Op::scatter_add)
      id = s_.add(s_.sum(terms[0]), s_.sum(terms[2]));
    if (node.op != Op::load) continue;
    const Node array = s_[node[0]];
    const bool is_own = s_.is_same_index(s_.position(id), pivot.element);
    id = node[0] == pivot.source                                         ? (is_own ? r.coordinate() : id)
         : array.op == Op::row_cumsum && is_own && moves_alone(array[0]) ? with_own_term(id, array[0])
                                                                         : s_.element(node[0], s_.position(id));
  }
  return id;
}

/// `none` if the last operation of x cannot be undone.
Id Solver::peel(Question q, Attempt a) {
  const Node node = s_[q.x];
  if (!ir::is_elementwise(node.op)) return none;
  const auto below = [&](Id x, Id level) { return s_.invert(along(q.of(level, x).reversed(), a)); };
  if (const auto inverse = inverse_of(s_, node.op, q.level))
    return inverse->is_falling ? below(node[0], inverse->argument) : along(q.of(node[0], inverse->argument), a);
  if (node.op == Op::mul) {
    const auto is_square_of = [&](Id x, Id base) {
      return s_[x].op == Op::mul && s_[x][0] == base && s_[x][1] == base;
    };
    if (node[0] == node[1]) return peel_power(q.of(node[0], q.level), s_.constant(2), a);
    for (const int k : {0, 1}) {
      if (is_square_of(node[k], node[1 - k])) return peel_power(q.of(node[1 - k], q.level), s_.constant(3), a);
    }
  }
  if (node.operands.size() != 2) return none;
  const int k = a.responses.moves(node[0]) ? 0 : 1;
  const Id inner = node[k], rest = node[1 - k];
  if (a.responses.moves(rest)) return none;
  switch (node.op) {
    case Op::add: return along(q.of(inner, q.level == rest ? s_.constant(0) : s_.sub(q.level, rest)), a);
    case Op::sub:
      if (k == 0) return along(q.of(inner, s_.add(q.level, rest)), a);
      return below(inner, q.level == rest ? s_.constant(0) : s_.sub(rest, q.level));
    case Op::mul: return peel_factor(q.of(inner, q.level), rest, false, a);
    case Op::div: return k == 0 ? peel_factor(q.of(inner, q.level), rest, true, a) : none;
    case Op::pow: return peel_power(q.of(node[0], q.level), node[1], a);
    default: return none;
  }
}

/// Asks q of x times, or over, the factor.
Id Solver::peel_factor(Question q, Id factor, bool divides, Attempt a) {
  const Id level = s_.graph().is_constant(q.level, 0) ? q.level
                   : divides                          ? s_.mul(q.level, factor)
                                                      : s_.quotient(q.level, factor);
  const Sign sign = s_.sign(factor);
  const Id found = sign.positive ? along(q.of(q.x, level), a) : none;
  const Id opposite = sign.negative ? s_.invert(along(q.of(level, q.x).reversed(), a)) : none;
  const Id unless_zero = unless_level_is_zero(by_sign(factor, found, opposite), factor, q.level);
  if (divides || !sign.zero) return unless_zero;
  ++zero_factors_;
  const Id is_zero = s_.make(Op::equal, {factor, s_.constant(0)});
  // An input is seldom 0, so that case is not worth more thresholds at every step of a path.
  // What stands for the product there has only a first derivative.
  const bool would_lose_a_term = s_.rules.are_live && s_.is_parametric(factor) && s_.has_spread(q.level);
  if (s_[factor].is_fixed() && (would_lose_a_term || s_.region(unless_zero) != ir::top || ++fixed_factors_ > 16))
    return require(unless_zero, s_.invert(is_zero), factor, Check::precondition);
  if (would_lose_a_term) throw Unsolved{"the factor of its draw may be 0"};
  return s_.select(is_zero, without_factor(q, factor), unless_zero);
}

/// Where the factor of the pivot is 0, the jump is up to the noise in the level.
Id Solver::without_factor(Question q, Id factor) {
  // An indicator or a count is often 0. A scale seldom is, several times over.
  const int most_in_a_row = s_.has_spread(factor) || s_[factor].is_fixed() ? 3 : 100;
  // The product is 0, but it still has a derivative in the factor.
  q.x = s_.is_parametric(factor) ? s_.make(Op::attach, {s_.constant(0), factor, q.x}) : s_.constant(0);
  if (line_ != nullptr) line_->hold_still(q.x);
  Id found = none;
  if (++factor_depth_ <= most_in_a_row) {
    try {
      ++depth_;
      found = ask(q);
    } catch (const Unsolved&) {  // NOLINT(bugprone-empty-catch): it is an error only in a sample that comes here
    }
    --depth_;
  }
  --factor_depth_;
  return found != none ? found : require(plainly(q), s_.boolean(false), factor, Check::doubt);
}

/// Asks q of x to a power.
Id Solver::peel_power(Question q, Id power, Attempt a) {
  const Id base = q.x;
  const double exact = s_[power].op == Op::constant ? s_[power].value : NAN;
  const auto as_exp = [&](Id size) { return s_.call(Op::exp, s_.mul(power, s_.call(Op::log, size))); };
  if (!s_.sign(base).negative || !a.responses.moves(base) || std::floor(exact) < exact)
    return along(q.of(as_exp(base), q.level), a);
  if (!(exact > 0)) return none;

  const Id size = s_.call(Op::abs, q.level), is_positive = s_.less(s_.constant(0), q.level);
  const Id root = s_.make(Op::pow, {size, s_.constant(1 / exact)});
  if (std::fmod(exact, 2) == 1) return along(q.of(base, s_.select(is_positive, root, s_.neg(root))), a);
  if (a.only_threshold != nullptr) return none;
  a.is_tangent |= s_.has_spread(q.level) && !s_.sign(q.level).is_positive();
  const Id edge = s_.select(is_positive, root, s_.infinity(-1));
  return s_.either(along(q.of(base, edge), a), along(q.of(s_.neg(base), edge), a));
}

/// `none` unless x chooses among values, or divides by one that moves.
Id Solver::distribute(Question q, Attempt a) {
  const Node node = s_[q.x];
  Responses& r = a.responses;
  const auto of_arm = [&](Id arm) { return ask(q.of(arm, q.level)); };
  if (node.op == Op::div && r.moves(node[1])) {
    const Id times = s_.mul(q.level, node[1]);
    const Sign sign = s_.sign(node[1]);
    if (sign.is_mixed() && a.only_threshold != nullptr) return none;
    const Id over_positive = sign.positive ? along(q.of(node[0], times), a) : none;
    const Id over_negative = sign.negative ? along(q.of(times, node[0]), a) : none;
    if (!sign.is_mixed()) return sign.positive ? over_positive : over_negative;
    return s_.select(ask({node[1], s_.constant(0)}), over_positive, over_negative);
  }
  if (a.only_threshold != nullptr) return none;
  switch (node.op) {
    case Op::abs: return s_.either(of_arm(node[0]), of_arm(s_.neg(node[0])));
    case Op::select: {
      if (node.seam() == ir::Seam::in_sampler && r.moves(node[0])) return none;
      const Id if_true = of_arm(node[1]);
      return s_.select(node[0], if_true, of_arm(node[2]));
    }
    case Op::row_max:
      return over_elements(node.width(), {q.x, q.level}, s_.boolean(false),
                           [&](Id any, Id k) { return s_.either(any, of_arm(s_.load(node[0], k, 1, 1))); });
    case Op::min:
    case Op::max: {
      Id found = s_.boolean(node.op == Op::min);
      for (std::vector<Id> arms{q.x}; !arms.empty();) {
        const Id arm = arms.back();
        arms.pop_back();
        if (s_[arm].op == node.op && --steps_left_ > 0) {
          arms.insert(arms.end(), {s_[arm][1], s_[arm][0]});
        } else {
          found = s_.make(node.op == Op::min ? Op::both : Op::either, {found, of_arm(arm)});
        }
      }
      return found;
    }
    default: return none;
  }
}

/// Asks q for each arm of the latest choice that the pivot moves, as in z + max(z, 0). `none` if there is none.
Id Solver::split_inside(Question q, Responses& r) {
  std::set<Id> waiting{q.x, q.level};
  while (!waiting.empty()) {
    const Id id = waiting.extract(std::prev(waiting.end())).value();
    const Node node = s_[id];
    if (node.type != ir::Type::real || node.length > 1 || id == r.pivot().source || !r.moves(id)) continue;
    if (r.pivot().is_line() && r.of(id).has_slope()) continue;
    if (s_.unmarked(id) != id) {
      waiting.insert(node[node.op == Op::select ? 2 : 0]);
      if (node.op == Op::has_logs) waiting.erase(node[0]);
      continue;
    }
    if (!ir::is_elementwise(node.op) || node.op == Op::floor) continue;
    if (node.op == Op::select && node.seam() == ir::Seam::in_sampler) continue;
    if (!has(node.op, trait::selects)) {
      waiting.insert(node.operands.begin(), node.operands.end());
      continue;
    }
    const bool is_select = node.op == Op::select;
    const Id first = node[is_select ? 1 : 0], second = node.op == Op::abs ? s_.neg(first) : node.operands.back();
    const auto with_arm = [&](Id arm) {
      const auto swap = [&](Id x) { return x == id ? arm : none; };
      return ask(q.of(s_.substitute(q.x, id, swap), s_.substitute(q.level, id, swap)));
    };
    const Id is_first = is_select ? node[0] : node.op == Op::min ? s_.less(first, second) : s_.less(second, first);
    const Id if_first = with_arm(first);
    return s_.select(is_first, if_first, with_arm(second));
  }
  return none;
}

Id Solver::by_slope(Question q, Attempt a) {
  Responses& r = a.responses;
  const Response x = r.of(q.x), level = r.of(q.level);
  const Sign sign = x.sign + -level.sign;
  if (r.pivot().is_line() && (x.may_cancel || level.may_cancel || (level.moves() && sign.is_mixed()))) {
    obstacle_ = x.may_cancel ? q.x : level.may_cancel ? q.level : s_.sub(q.x, q.level);
    throw Unsolved{"its slope along the line may cancel"};
  }
  const Id zero = s_.constant(0);
  const auto signed_as = [&](Id like, Sign known, Id value) {
    return known.is_mixed() ? s_.select(is_negative(like), s_.neg(value), value)
           : known.negative ? s_.neg(value)
                            : value;
  };
  const Id slope = s_.sub(r.slope(q.x), r.slope(q.level));
  Id gap = s_.sub(q.x, q.level);
  if (x.kind == Response::Kind::exponential) {
    r.hold_still(is_negative(q.x));  // it keeps its sign
    const Id size = signed_as(q.x, s_.sign(q.x), q.x), other = signed_as(q.x, s_.sign(q.x), q.level);
    gap = s_.select(s_.less(zero, other), s_.call(Op::log, s_.div(size, other)), s_.infinity());
  }
  // With no slope the root is infinite, on the side that leaves the answer as it is.
  const Id steepness = sign.zero ? s_.call(Op::abs, slope) : signed_as(slope, sign, slope);
  Id found = threshold(s_.sub(r.coordinate(), s_.quotient(signed_as(slope, sign, gap), steepness)), a);
  const auto turned = [&](Id like, Sign known) {
    return known.is_mixed() ? by_sign(like, found, s_.invert(found)) : known.negative ? s_.invert(found) : found;
  };
  found = turned(slope, sign);
  if (x.kind == Response::Kind::exponential) found = turned(q.x, s_.sign(q.x));
  if (!sign.zero) return found;
  ++zero_factors_;
  const Id has_slope = s_.less(zero, steepness);
  if (has_other_noise_) return require(found, has_slope, slope, Check::doubt);
  // A path whose every scale is 0 is no model of noise, and is not worth a check at each step.
  if (s_.region(found) != ir::top && !s_.reads(slope, 0, [&](Id id) { return s_[id].op == Op::noise; })) return found;
  return require(found, s_.either(has_slope, s_.invert(s_.make(Op::equal, {gap, zero}))), gap, Check::atom);
}

Id Solver::by_sign(Id x, Id if_positive, Id if_negative) {
  if (if_positive == none && if_negative == none) return s_.boolean(false);
  if (if_positive == none || if_negative == none) return std::max(if_positive, if_negative);
  return s_.select(is_negative(x), if_negative, if_positive);
}

/// Of a factor or a slope. Where that changes sign the root is infinite, so a live term has no jump there.
Id Solver::is_negative(Id x) { return s_.less(s_.rules.are_live ? s_.call(Op::stop_gradient, x) : x, s_.constant(0)); }

/// floor(x) is n or n - 1, for the integer n that is nearest to x.
Id Solver::round_down(Id x, Responses& r) {
  const Question whole{x, s_.constant(0), Question::Asks::floor};
  if (const Id found = split_inside(whole, r); found != none) return found;
  if (!r.pivot().is_line() && s_[r.pivot().source].op == Op::draw)
    throw Unsolved{"a rounding needs a draw whose sampler can be inverted"};
  const Id nearest = plainly(whole.of(s_.add(x, s_.constant(0.5)), whole.level));
  r.hold_still(nearest);
  Id crossing = none;
  const auto reaches = [&](double past) {
    return along({x, s_.add(nearest, s_.constant(past)), Question::Asks::at_least}, {r, &crossing});
  };
  const auto root_of = [&](double past) { return reaches(past), forms_.thresholds[crossing].root; };
  const Id start = root_of(-0.5), end = root_of(0.5), is_past = reaches(0);
  forms_.thresholds[crossing].cell_start = start;
  forms_.thresholds[crossing].cell_end = end;
  return s_.select(is_past, nearest, s_.sub(nearest, s_.constant(1)));
}

Id Solver::threshold(Id root, Attempt a) {
  Responses& r = a.responses;
  const Id crossed = s_.crossing(root, r.coordinate());
  for (const LoopId loop : s_.loops_between(ir::top, s_.region(crossed))) {
    if (loop != a.to_end && s_.loop(loop).running != none && r.moves(s_.loop(loop).running)) {
      obstacle_ = s_.loop(loop).running;
      throw Unsolved{"its only draw also decides when its loop ends"};
    }
  }
  Threshold& made = forms_.thresholds.try_emplace(crossed, Threshold{r.pivot(), root}).first->second;
  made.is_tangent |= a.is_tangent;
  if (a.only_threshold != nullptr) *a.only_threshold = crossed;
  return crossed;
}

}  // namespace montegrad::passes::jumps
