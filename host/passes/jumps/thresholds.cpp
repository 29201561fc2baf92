// Any noise can be a comparison's pivot if the comparison can be solved for it. The latest is tried first, since it has
// passed through the fewest operations. A comparison of a loop's state is moved into the step that makes that state:
//
//   min over i of x_i > t   ->   carry b, with b' = b && x_i > t.
#include "host/passes/jumps/thresholds.hpp"

#include <algorithm>
#include <queue>
#include <ranges>

namespace montegrad::passes::jumps {
namespace {

constexpr int most_pivots_tried = 12;
constexpr int longest_unrolled = 16;
constexpr int deepest_question = 300;
constexpr int deepest_in_loops = 8;

/// Counts how deep a recursion is.
class Level {
 public:
  Level(int& depth, int most, const char* reason) : depth_(depth) {
    if (depth >= most) throw Unsolved{reason};
    ++depth_;
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

Solver::Solver(Sketch& sketch, const std::vector<Id>& jumps, Forms& forms, Responses* line, bool has_other_noise)
    : s_(sketch),
      forms_(forms),
      line_(line),
      has_other_noise_(has_other_noise),
      most_effort_(200'000 + std::int64_t{100} * sketch.graph().size()) {
  for (const Id jump : jumps) {
    const std::vector<Id>& sides = s_[jump].operands;
    if (sides.size() == 2 && (s_.has_spread(sides[0]) || s_.has_spread(sides[1])))
      levels_.insert(sides.begin(), sides.end());
  }
}

void Solver::solve(Id jump) {
  using Asks = Question::Asks;
  const Node node = s_[jump];
  s_.place = node.place;
  steps_left_ = 4000 + 16 * static_cast<int>(std::min<Id>(jump, 100'000));
  const Id zero = s_.constant(0);
  const auto floor_of = [&](Id x) { return ask({x, zero, Asks::floor}); };
  Id form = none;
  if (node.op == Op::search) {
    const auto [array, row, stride, x] = node.as<ir::Search>();
    const Id start = s_.make(Op::int_mul, {row, stride});
    form = over_elements(node.width(), node.operands, s_.integer(0), [&, array = array, x = x](Id count, Id k) {
      const Id is_past = ask({x, s_.load(array, s_.make(Op::int_add, {start, k}), 1, 1), Asks::at_least});
      return s_.make(Op::int_add, {count, s_.select(is_past, s_.integer(1), s_.integer(0))});
    });
  } else if (node.op == Op::floor && node.length > 1) {
    form = over_elements(node.length, node.operands, s_.zeros(node.length), [&](Id filled, Id k) {
      return s_.make(Op::scatter_add, {filled, k, floor_of(s_.load(node[0], k, 1, 1))}, with::stride(1));
    });
  } else if (node.length > 1) {
    if (node.op == Op::to_int) throw Unsolved{"no continuous draw reaches it"};
    const Id holds = over_elements(node.length, node.operands, s_.zeros(node.length), [&](Id filled, Id k) {
      const auto side = [&](Id x) { return s_[x].length == 1 ? x : s_.load(x, k, 1, 1); };
      const Id left = side(node[0]),
               own = ask({side(node[1]), left, node.op == Op::less ? Asks::above : Asks::at_least});
      return s_.make(Op::scatter_add, {filled, k, s_.select(own, s_.constant(1), zero)}, with::stride(1));
    });
    form = s_.less(zero, holds);
  } else if (node.op == Op::floor) {
    form = floor_of(node[0]);
  } else if (node.op == Op::to_int) {
    const Id below = floor_of(node[0]);
    const Id towards_zero = s_.select(s_.less(below, zero), s_.add(below, s_.constant(1)), below);
    form = s_.make(Op::to_int, {towards_zero}, with::seam(ir::Seam::smooth));
  } else {
    form = ask({node[1], node[0], node.op == Op::less ? Asks::above : Asks::at_least});
  }
  forms_.of[jump] = form;
}

Id Solver::ask(Question q) {
  if (const auto found = answers_.find(q); found != answers_.end()) return found->second;
  const Level level(depth_, deepest_question, "what it compares has more than 300 branches in a row");
  const std::size_t sure = answered_.size();
  try {
    const Id found = answer(q);
    answered_.push_back(q);
    return answers_[q] = found;
  } catch (const Unsolved&) {
    for (; answered_.size() > sure; answered_.pop_back()) answers_.erase(answered_.back());
    throw;
  }
}

Id Solver::answer(Question q) {
  if (!s_.is_parametric(q.x) && !s_.is_parametric(q.level)) return plainly(q);
  if (q.x == q.level) return s_.boolean(q.asks == Question::Asks::at_least);
  if (!s_.has_spread(q.x) && !s_.has_spread(q.level)) return of_atom(q);

  LoopId with_state = none;
  std::optional<Unsolved> failure;
  Id second_best = none;
  const auto in_state = [&]() -> Id {
    try {
      return with_state == none || second_best != none ? none : in_loop(q, std::exchange(with_state, none));
    } catch (const Unsolved& why) {
      failure = failure.value_or(why);
      return none;
    }
  };
  std::vector<Pivot> pivots = pivots_of(q, with_state);
  if (line_ != nullptr) pivots = {Pivot{}};
  for (const Pivot& pivot : pivots) {
    if (s_.effort > most_effort_) throw Unsolved{"the model's comparisons have too many branches"};
    if (!pivot.is_line() && with_state != none && !s_.graph().encloses(with_state, s_.region(pivot.source))) {
      if (const Id found = in_state(); found != none) return found;
    }
    // A draw whose scale may be 0 has no density.
    if (second_best != none && s_[pivot.source].op == Op::draw) continue;
    std::optional<Responses> own;
    Responses& responses = pivot.is_line() ? *line_ : own.emplace(s_, pivot);
    if (!responses.moves(q.x) && !responses.moves(q.level)) continue;
    if (pivot.element != none && responses.moves(pivot.element)) continue;
    const int zero_factors = zero_factors_;
    try {
      const Id found = q.asks == Question::Asks::floor ? round_down(q.x, responses) : along(q, {responses});
      if (zero_factors_ == zero_factors || factor_depth_ > 0) return zero_factors_ = zero_factors, found;
      if (second_best == none) second_best = found;
    } catch (const Unsolved& why) {
      failure = failure.value_or(why);
    }
    zero_factors_ = zero_factors;
  }
  if (second_best != none) return ++zero_factors_, second_best;
  if (const Id found = in_state(); found != none) return found;
  if (const Id found = line_ == nullptr ? past_the_end(q, pivots) : none; found != none) return found;
  throw failure.value_or(Unsolved{"it cannot be solved for any one draw"});
}

Id Solver::plainly(Question q) {
  if (q.asks == Question::Asks::floor) return s_.make(Op::floor, {q.x}, with::seam(ir::Seam::smooth));
  return s_.make(q.asks == Question::Asks::above ? Op::less : Op::less_equal, {q.level, q.x});
}

/// An arm with no spread, such as the 0 of max(z, 0), is on one side for good, unless it is at the level.
Id Solver::of_atom(Question q) {
  const Id plain = plainly(q);
  // A whole comparison with no spread has a slope of 0 that would mislead, unless it is just the start of a path.
  const bool starts_a_path = q.asks != Question::Asks::floor && s_[plain].is_same_in_all_samples() &&
                             (levels_.contains(q.x) || levels_.contains(q.level));
  if (depth_ == 1 && !starts_a_path) throw Unsolved{"no continuous draw reaches it"};
  const Id level = q.asks == Question::Asks::floor ? plain : q.level;
  // The mark keeps a jump from being its own form.
  const Id answer = plainly(q.of(s_.make(Op::with_faults, {q.x, q.x}), q.level));
  return require(answer, s_.invert(s_.make(Op::equal, {q.x, level})), s_.sub(q.x, level), Check::atom);
}

Id Solver::require(Id value, Id condition, Id shown, Check check) {
  const ir::CheckInfo doubt{s_.place, "at a jump that a parameter moves, a factor of the noise", "other than 0",
                            "In a correlated model, give the compared value a draw that nothing else uses. Otherwise "
                            "leave the draw out with select where it has no effect."};
  const ir::CheckInfo atom{
      s_.place, "at a jump that a parameter moves, the distance from it of a value with no spread", "other than 0",
      "The expectation itself jumps there, so it has no derivative. Move the level.", ir::CheckInfo::Kind::if_moved};
  const ir::CheckInfo zero_level{s_.place, "at a jump that a parameter moves, the level of a product of draws",
                                 "other than 0", "Write that 0 as a constant, so that the signs are compared."};
  const int number = ir::append(s_.edit_symbols().checks, check == Check::atom         ? atom
                                                          : check == Check::zero_level ? zero_level
                                                                                       : doubt);
  const Id mark =
      s_.make(Op::checked, {value, condition, check == Check::atom ? s_.call(Op::abs, shown) : s_.constant(0)},
              with::check(number));
  (check == Check::precondition ? forms_.preconditions : forms_.checks).insert(mark);
  if (check == Check::doubt) forms_.doubts.insert(mark);
  return mark;
}

/// The latest first, and those of the innermost loop. It also finds the latest loop whose state is read.
std::vector<Pivot> Solver::pivots_of(Question q, LoopId& with_state) {
  const LoopId here = s_.region(plainly(q));
  std::map<Id, Id> seen;  // with the element that is read, if it is known
  std::priority_queue<Id> waiting;
  const auto visit = [&](Id id, Id element) {
    if (element != none && !s_.graph().encloses(s_.region(element), here)) element = none;
    if (s_.has_spread(id) && seen.emplace(id, element).second) waiting.push(id);
  };
  visit(q.x, none);
  visit(q.level, none);
  std::vector<Pivot> found;
  while (!waiting.empty() && found.size() < most_pivots_tried) {
    const Id id = waiting.top();
    waiting.pop();
    const Node node = s_[id];
    const bool is_visible = s_.graph().encloses(node.region, here);
    if (has(node.op, trait::of_loop) && is_visible && with_state == none)
      with_state = s_.region(node.op == Op::result ? node[0] : id);
    const bool is_noise =
        node.op == Op::as_normals || (node.op == Op::noise && !s_.symbols().sites[node.site()].in_rejection);
    const bool is_draw =
        node.op == Op::draw && node.length == 1 && (!s_.rules.is_second_order || s_.unmarked(id) == id);
    if (is_visible && (is_noise || is_draw) && !s_.is_replayed(id))
      found.push_back({id, node.length == 1 ? none : seen[id] != none ? seen[id] : s_.integer(node.length - 1)});
    const Id plain = s_.unmarked(id);
    if (ir::is_mark(node.op) || plain != id) {
      visit(plain, seen[id]);
    } else if (node.op == Op::load && node.length == 1) {
      const Id element = s_.element(node[0], s_.position(id));
      s_[element].op == Op::load&& s_[element][0] == node[0] ? visit(node[0], s_.position(id)) : visit(element, none);
    } else {
      for (const Id x : node.operands) visit(x, s_[x].length == node.length ? seen[id] : none);
    }
  }
  // A draw was found before the noise of its own sampler, which is the better pivot.
  for (std::size_t k = 1; k < found.size(); ++k) {
    const Node &draw = s_[found[k - 1].source], &noise = s_[found[k].source];
    if (draw.op == Op::draw && noise.op == Op::noise && s_.symbols().sites[noise.site()].draw == draw.draw())
      std::swap(found[k - 1], found[k]);
  }
  std::multimap<int, Pivot, std::greater<>> by_depth;
  for (const Pivot& pivot : found) by_depth.emplace(s_.loop(s_.region(pivot.source)).depth, pivot);
  std::ranges::copy(by_depth | std::views::values, found.begin());
  return found;
}

Id Solver::in_loop(Question q, LoopId id) {
  const Level level(loop_depth_, deepest_in_loops, "what it compares can change in a loop's step with no new draw");
  const Id index = s_.loop(id).index, node = s_.loop(id).node, running = s_.loop(id).running;
  const auto is_state = [&](Id x) { return s_[x].op == Op::carried && s_.region(x) == id; };
  const auto with_swaps = [&](Question about, const std::function<Id(Id)>& swap) {
    return about.of(s_.substitute(about.x, index, swap), s_.substitute(about.level, index, swap));
  };
  const bool is_after = !s_.graph().encloses(id, s_.region(plainly(q)));
  if (is_after) {
    const auto is_later_loop = [&](Id x) { return s_[x].op == Op::result && s_[x][1] > node; };
    if (!s_.graph().encloses(s_.region(plainly(q)), id) || s_.reads(plainly(q), node, is_later_loop))
      throw Unsolved{"what it compares passes through more than one loop"};
    q = with_swaps(q, [&](Id x) { return s_[x].op == Op::result && s_[x][1] == node ? s_[x][0] : none; });
  }
  const auto at_first = [&] {
    const Question first = with_swaps(q, [&](Id x) {
      return is_state(x) ? s_[x][0] : x == index ? s_.integer(0) : none;
    });
    if (s_.graph().encloses(id, s_.region(plainly(first))))
      throw Unsolved{"what it compares passes through more than one loop"};
    return ask(first);
  };

  // Where only the end is compared, the first value may be at the level and do no harm.
  auto known = carried_.find(q);
  if (known == carried_.end() || !answers_.contains(known->second.key)) {
    const Id nothing = q.asks == Question::Asks::floor ? s_.constant(0) : s_.boolean(false);
    const Id carried = s_.carry_in(id, nothing);
    const Question key{carried, carried};
    answers_[answered_.emplace_back(key)] = carried;
    known = carried_.insert_or_assign(q, Carried{key}).first;
    const Id following =
        s_.make(Op::int_min, {s_.make(Op::int_add, {index, s_.integer(1)}), s_.integer(s_.loop(id).count - 1)});
    const Id next = ask(with_swaps(q, [&](Id x) {
      if (!is_state(x)) return x == index ? following : none;
      return step_of(x);
    }));
    s_.set_next(carried, running == none ? next : s_.select(running, next, carried));
    if (!known->second.has_first && running != none && !s_.graph().is_constant(s_[running][0], 1))
      s_.set_first(carried, s_.select(s_[running][0], nothing, at_first()));
  }
  const Id carried = known->second.key.x;
  if (!is_after && !known->second.has_first) {
    s_.set_first(carried, at_first());
    known->second.has_first = true;
  }
  return is_after ? s_.result(carried) : carried;
}

/// The next value in a sample that is still running.
Id Solver::step_of(Id carried) const {
  const Node& next = s_[s_[carried][1]];
  const bool is_masked = next.op == Op::select && next[0] == s_.loop(s_.region(carried)).running && next[2] == carried;
  return is_masked ? next[1] : s_[carried][1];
}

/// A draw from before a loop may decide when it ends, and so move all its state. But a step matters only if it is
/// reached, so the comparison may as well be of a state that never stops. `none` if that does not help.
Id Solver::past_the_end(Question q, const std::vector<Pivot>& pivots) try {
  const LoopId loop = s_.region(plainly(q));
  if (s_.loop(loop).running == none || q.asks == Question::Asks::floor) return none;
  std::map<Id, Id> made = unmasked_;
  std::vector<Id> without_next;
  const auto unmasked = [&](Id value) {
    return s_.substitute(value, s_.loop(loop).index, [&](Id x) {
      if (s_[x].op != Op::carried || s_.region(x) != loop || !s_.is_original(x)) return none;
      if (!made.contains(x)) made[without_next.emplace_back(x)] = s_.carry_like(x);
      return made[x];
    });
  };
  q = q.of(unmasked(q.x), unmasked(q.level));
  while (!without_next.empty()) {
    const Id carried = without_next.back();
    without_next.pop_back();
    const Id next = unmasked(step_of(carried));
    s_.set_next(made[carried], next);
  }
  unmasked_ = made;
  const auto outer = std::ranges::find_if(pivots, [&](const Pivot& p) { return s_.region(p.source) != loop; });
  if (outer == pivots.end()) return none;
  Responses responses(s_, *outer);
  const Id found = along(q, {.responses = responses, .to_end = loop});
  forms_.run_to_end.insert(loop);
  return found;
} catch (const Unsolved&) {
  return none;
}

/// `step(state, k)` for each k in turn, where the steps read `reads`.
Id Solver::over_elements(int count, std::vector<Id> reads, Id first, const std::function<Id(Id, Id)>& step) {
  if (count <= longest_unrolled) {
    for (int k = 0; k < count; ++k) first = step(first, s_.integer(k));
    return first;
  }
  const Id deepest = std::ranges::max(reads, {}, [&](Id x) { return s_.loop(s_.region(x)).depth; });
  const LoopId loop = s_.add_loop(s_.region(deepest), count);
  const Id state = s_.carry_in(loop, first);
  s_.set_next(state, step(state, s_.loop(loop).index));
  return s_.result(state);
}

}  // namespace montegrad::passes::jumps
