#include "host/passes/jumps/pivot.hpp"

#include <algorithm>
#include <unordered_set>

namespace montegrad::passes::jumps {
namespace {

using Kind = Response::Kind;
using Reach = Response::Reach;

constexpr Response anything{Kind::other, Sign::any()};

/// The same, with the elements that do not move counted among the rest.
Response over_all(Response r) {
  if (std::exchange(r.reach, Reach::all) != Reach::all) r.sign.zero = true;
  return r;
}

Response one_of(Response a, Response b) {
  if (!a.moves()) std::swap(a, b);
  if (b.moves() && a.kind != b.kind) a.kind = Kind::other;
  return {a.kind, a.sign | b.sign, a.may_cancel || b.may_cancel, b.moves() ? std::max(a.reach, b.reach) : a.reach};
}

Response slopes_added(Response a, Response b, Kind wanted) {
  Response sum = one_of(a, b);
  if (sum.kind != wanted) return anything;
  sum.may_cancel |= a.moves() && b.moves() && sum.sign.is_mixed();
  sum.sign = a.sign + b.sign;
  return sum;
}

Response scaled(Response r, Sign factor) { return r.sign = r.sign * factor, r; }

Response turned(Response r, Kind from, Kind to) { return r.kind == from ? (r.kind = to, r) : anything; }

}  // namespace

Responses::Responses(Sketch& sketch, Pivot pivot) : s_(sketch), pivot_(pivot), first_source_(pivot.source) {
  const Id one = s_.constant(1);
  direction_[pivot.source] =
      pivot.element == none
          ? one
          : s_.make(Op::scatter_add, {s_.zeros(s_[pivot.source].length), pivot.element, one}, with::stride(1));
}

Responses::Responses(Sketch& sketch, std::map<Id, Id> direction, std::map<Id, Sign> settled)
    : s_(sketch), direction_(std::move(direction)), settled_(std::move(settled)), first_source_(0) {}

Id Responses::coordinate() {
  if (pivot_.is_line()) return s_.constant(0);
  return pivot_.element == none ? pivot_.source : s_.load(pivot_.source, pivot_.element, 1, 1);
}

std::vector<Id> Responses::inputs_of(Id id) {
  if (id < first_source_ || direction_.contains(id)) return {};
  if (const Id plain = s_.unmarked(id); plain != id) return {plain};
  const Node& node = s_[id];
  if (node.op == Op::carried) return {};
  return node.op == Op::result ? std::vector{node[0], s_[node[0]][1]} : node.operands;
}

Response Responses::of(Id id) {
  work_up(
      id, [&](Id x) { return known_.contains(x); }, [&](Id x) { return inputs_of(x); },
      [&](Id x) {
        Response r = respond(x);
        if (const auto found = settled_.find(x); found != settled_.end() && r.kind == Kind::affine)
          r = {r.kind, found->second | (r.sign & Sign::of(0))};
        known_[x] = r;
        learned_.push_back(x);
        ++s_.effort;
      });
  return known_[id];
}

Response Responses::respond(Id id) {
  if (id < first_source_) return {};
  if (direction_.contains(id)) {
    if (pivot_.is_line()) return {Kind::affine, s_.sign(direction_[id])};
    return {Kind::affine, Sign::of(1), false, pivot_.element == none ? Reach::all : Reach::own};
  }
  if (const Id plain = s_.unmarked(id); plain != id) return known_[plain];
  const Node node = s_[id];
  if (node.op == Op::carried) {
    // An earlier step made it, before the pivot was drawn.
    if (!pivot_.is_line() && s_.graph().encloses(node.region, s_.region(pivot_.source))) return {};
    return settle_loop(node.region), known_[id];
  }
  if (std::ranges::none_of(inputs_of(id), [&](Id x) { return known_[x].moves(); })) return {};
  if (ir::is_elementwise(node.op)) return respond_elementwise(node);

  const Response first = known_[node[0]];
  const auto summed = [](Response terms) {
    terms.may_cancel |= terms.sign.is_mixed();
    return terms.reach = Reach::all, turned(terms, Kind::affine, Kind::affine);
  };
  switch (node.op) {
    case Op::result:
      return {first.kind, s_.loop(s_.region(node[0])).running == none ? known_[s_[node[0]][1]].sign : first.sign,
              first.may_cancel};
    case Op::load: return known_[node[1]].moves() ? anything : respond_to_load(id);
    case Op::repeat: return over_all(first);
    case Op::concat: {
      Response all = over_all(first);
      for (const Id part : node.operands) all = one_of(all, over_all(known_[part]));
      return all;
    }
    case Op::scatter_add:
      if (known_[node[1]].moves()) return anything;
      return slopes_added(over_all(first), scaled(over_all(known_[node[2]]), Sign::any().size()), Kind::affine);
    case Op::row_sum: return node.length == 1 ? summed(first) : anything;
    case Op::row_cumsum: {
      Response sums = summed(first);
      const bool is_last = pivot_.element != none && s_.graph().is_constant(pivot_.element, node.length - 1);
      sums.reach = std::max(first.reach, is_last ? Reach::own : Reach::later);
      return sums;
    }
    case Op::dot:
    case Op::matvec: {
      const int k = first.moves() ? 0 : 1;
      if (known_[node[1 - k]].moves()) return anything;
      if (node.op == Op::matvec && k == 1 && known_[node[1]].reach == Reach::own &&
          has_no_column(node[0], s_[node[1]].length))
        return {};
      return summed(scaled(known_[node[k]], s_.sign(node[1 - k])));
    }
    default: return anything;
  }
}

Response Responses::respond_elementwise(const Node& node) {
  Reach reach = Reach::own;
  for (const Id x : node.operands) reach = known_[x].moves() ? std::max(reach, known_[x].reach) : reach;
  const auto operand = [&](std::size_t k) {
    Response r = k < node.operands.size() ? known_[node[k]] : Response{};
    r.sign.zero |= r.reach < reach;
    return r;
  };
  const Response a = operand(0), b = operand(1);
  const Response minus_b = scaled(b, Sign::of(-1));
  Response r = anything;
  switch (node.op) {
    case Op::add: r = slopes_added(a, b, Kind::affine); break;
    case Op::sub: r = slopes_added(a, minus_b, Kind::affine); break;
    case Op::neg: r = a.kind == Kind::affine ? scaled(a, Sign::of(-1)) : a; break;
    case Op::mul:
      r = a.kind == Kind::affine && !b.moves()   ? scaled(a, s_.sign(node[1]))
          : b.kind == Kind::affine && !a.moves() ? scaled(b, s_.sign(node[0]))
                                                 : slopes_added(a, b, Kind::exponential);
      break;
    case Op::div:
      r = a.kind == Kind::affine && !b.moves() ? scaled(a, s_.sign(node[1]) & Sign{true, false, true})
                                               : slopes_added(a, minus_b, Kind::exponential);
      break;
    case Op::exp: r = turned(a, Kind::affine, Kind::exponential); break;
    case Op::log: r = turned(a, Kind::exponential, Kind::affine); break;
    case Op::abs:
    case Op::sqrt: r = turned(a, Kind::exponential, Kind::exponential); break;
    case Op::pow:
      if (a.kind == Kind::exponential && !b.moves()) r = scaled(a, s_.sign(node[1]));
      break;
    case Op::select:
      if (!a.moves()) r = one_of(b, operand(2));
      break;
    default: break;
  }
  r.reach = reach;
  return r;
}

Response Responses::respond_to_load(Id id) {
  Response r = known_[s_[id][0]];
  if (r.reach == Reach::all || s_[id].length > 1) return over_all(r);
  const Id at = s_.position(id);
  if (s_.is_same_index(at, pivot_.element)) return r.reach = Reach::all, r;
  if (s_[at].op != Op::constant || s_[pivot_.element].op != Op::constant) return over_all(r);
  return r.reach == Reach::own || s_[at].value < s_[pivot_.element].value ? Response{} : over_all(r);
}

/// Whether the pivot's column is 0 by construction, as the last of a strictly lower triangle is.
bool Responses::has_no_column(Id matrix, int columns) {
  const Node node = s_[matrix];
  if (node.op == Op::mul) return has_no_column(node[0], columns) || has_no_column(node[1], columns);
  if (node.op != Op::table || s_[pivot_.element].op != Op::constant) return false;
  const std::vector<double>& cells = *s_.symbols().tables[node.table()];
  for (auto k = static_cast<std::size_t>(s_[pivot_.element].value); k < cells.size(); k += columns) {
    if (cells[k] != 0) return false;
  }
  return true;
}

/// Guesses that the state responds as its first value does, and widens the guess until the steps bear it out.
void Responses::settle_loop(LoopId loop) {
  std::vector<Id> state = s_.loop(loop).carried;
  std::vector<Response> guesses;
  std::erase_if(state, [&](Id c) { return known_.contains(c); });
  guesses.reserve(state.size());
  for (const Id c : state) guesses.push_back(over_all(of(s_[c][0])));
  const std::size_t sure = learned_.size();
  const bool starts_still = std::ranges::none_of(guesses, &Response::moves);
  for (bool is_settled = false; !is_settled;) {
    for (; learned_.size() > sure; learned_.pop_back()) known_.erase(learned_.back());
    for (std::size_t k = 0; k < state.size(); ++k) known_[learned_.emplace_back(state[k])] = guesses[k];
    if (starts_still && is_read_a_step_at_a_time(loop)) return;
    is_settled = true;
    for (std::size_t k = 0; k < state.size(); ++k) {
      const Response wider = one_of(guesses[k], over_all(of(s_[state[k]][1])));
      is_settled &= std::exchange(guesses[k], wider) == wider;
    }
  }
}

/// Whether the pivot is the element of this step, and no earlier step can see it.
bool Responses::is_read_a_step_at_a_time(LoopId loop) {
  if (!s_.is_same_index(pivot_.element, s_.loop(loop).index)) return false;
  std::unordered_set<Id> seen;
  for (std::vector<Id> waiting = s_.loop(loop).carried; !waiting.empty();) {
    const Id id = waiting.back();
    waiting.pop_back();
    if (!seen.insert(id).second) continue;
    for (const Id x : s_[id].op == Op::carried ? std::vector(s_[id].operands) : inputs_of(id)) {
      if (s_.graph().encloses(loop, s_.region(x))) {
        waiting.push_back(x);
      } else if (const Response r = of(x); r.moves()) {
        if (r.reach == Reach::all || s_[id].op != Op::load || s_[id].length > 1 ||
            !s_.is_same_index(s_.position(id), pivot_.element))
          return false;
      }
    }
  }
  return true;
}

Id Responses::first_cause(Id id) {
  const auto is_spoiled = [&](Id x) { return of(x).kind == Kind::other || of(x).may_cancel; };
  // In a loop, an early node may only inherit the fault from a later one of the step before.
  const auto innocence = [&](Id x) {
    const std::vector<Id> inputs = inputs_of(x);
    const bool is_shift = (s_[x].op == Op::add || s_[x].op == Op::sub) && !(moves(s_[x][0]) && moves(s_[x][1]));
    return std::tuple(std::ranges::any_of(inputs, is_spoiled), is_shift, x);
  };
  std::unordered_set<Id> seen{id};
  Id cause = id;
  for (std::vector<Id> waiting{id}; !waiting.empty();) {
    const Id at = waiting.back();
    waiting.pop_back();
    if (s_[at].op != Op::carried && innocence(at) < innocence(cause)) cause = at;
    for (const Id x : s_[at].op == Op::carried ? std::vector(s_[at].operands) : inputs_of(at)) {
      if (is_spoiled(x) && seen.insert(x).second) waiting.push_back(x);
    }
  }
  std::vector<Id> operands = inputs_of(cause);
  std::erase_if(operands, [&](Id x) { return !moves(x); });
  return operands.empty() ? cause : std::ranges::min(operands);
}

Id Responses::slope(Id id) {
  const auto fill = [&](Id root) {
    work_up(
        root, [&](Id x) { return slopes_.contains(x); },
        [&](Id x) {
          return !of(x).has_slope()              ? std::vector<Id>()
                 : has(s_[x].op, trait::of_loop) ? std::vector{s_[x][0]}
                                                 : inputs_of(x);
        },
        [&](Id x) {
          const Id made = of(x).has_slope() ? make_slope(x) : s_.constant(0);
          slopes_[x] = made;
        });
    return slopes_[root];
  };
  const Id found = fill(id);
  while (!without_next_.empty()) {
    const Id carried = without_next_.back();
    without_next_.pop_back();
    const Id next = s_.expand(fill(s_[carried][1]), s_[carried].length);
    s_.set_next(slopes_[carried], next);
  }
  return found;
}

/// One number may stand for all the elements.
Id Responses::make_slope(Id id) {
  if (direction_.contains(id)) return direction_[id];
  if (const Id plain = s_.unmarked(id); plain != id) return slopes_[plain];
  const Node node = s_[id];
  const auto of_operand = [&](int k) { return slopes_[node[k]]; };
  const auto in_full = [&](std::size_t k) { return s_.expand(slopes_[node[k]], s_[node[k]].length); };
  const bool is_affine = of(id).kind == Kind::affine;
  const int k = moves(node[0]) ? 0 : 1;
  switch (node.op) {
    case Op::add: return s_.add(of_operand(0), of_operand(1));
    case Op::sub: return s_.sub(of_operand(0), of_operand(1));
    case Op::neg: return is_affine ? s_.neg(of_operand(0)) : of_operand(0);
    case Op::mul: return is_affine ? s_.mul(of_operand(k), node[1 - k]) : s_.add(of_operand(0), of_operand(1));
    case Op::div: return is_affine ? s_.div(of_operand(0), node[1]) : s_.sub(of_operand(0), of_operand(1));
    case Op::sqrt: return s_.mul(of_operand(0), s_.constant(0.5));
    case Op::pow: return s_.mul(of_operand(0), node[1]);
    case Op::exp:
    case Op::log:
    case Op::abs: return of_operand(0);
    case Op::select: return s_.select(node[0], of_operand(1), of_operand(2));
    case Op::carried: return without_next_.push_back(id), s_.carry_in(node.region, in_full(0));
    case Op::result: return s_.result(of_operand(0));
    default: break;
  }
  // The rest are linear in their operands of real type, or in one of two.
  std::vector<Id> operands = node.operands;
  for (std::size_t j = 0; j < operands.size(); ++j) {
    const bool is_factor = (node.op == Op::dot || node.op == Op::matvec) && !moves(node[j]);
    if (s_[node[j]].type == ir::Type::real && !is_factor) operands[j] = in_full(j);
  }
  return s_.make(node.op, node.type, node.length, operands, node.attribute);
}

}  // namespace montegrad::passes::jumps
