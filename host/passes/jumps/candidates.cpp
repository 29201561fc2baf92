// With F the pivot's distribution function, a threshold at root r adds (f below - f above) dF(r) to the gradient.
//
// Replaying the model for each of many thresholds would take quadratic time, so a sample picks one in a single pass:
// the k-th replaces the one in hand with probability w_k / (w_1 + ... + w_k). Its term, over its own probability, is
// unbiased for the sum.
#include "host/passes/jumps/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace montegrad::passes::jumps {
namespace {

constexpr int most_listed = 16;
constexpr std::array fields{&Candidate::pull, &Candidate::root, &Candidate::rank, &Candidate::pivot};

double steps_of(const Sketch& s, const std::vector<LoopId>& loops) {
  double steps = 1;
  for (const LoopId loop : loops) steps *= s.loop(loop).count;
  return steps;
}

bool is_normal(const Sketch& s, const Pivot& pivot) {
  if (pivot.is_line() || s[pivot.source].op == Op::as_normals) return true;
  return s[pivot.source].op == Op::noise && s.symbols().sites[s[pivot.source].site()].normal;
}

}  // namespace

Candidates::Candidates(Sketch& sketch, const Forms& forms, const Uses& uses, Line* line, LoopId scope,
                       std::vector<Id> thresholds)
    : s_(sketch), forms_(forms), uses_(uses), line_(line), scope_(scope), thresholds_(std::move(thresholds)) {
  double pivots = 0;
  for (const Id threshold : thresholds_) {
    const Pivot& pivot = forms_.thresholds.at(threshold).pivot;
    first_rank_[threshold] = static_cast<int>(count_);
    count_ += steps_of(s_, counted_loops(threshold));
    pulls_are_roots_ &= is_normal(s_, pivot);
    if (!pivot.is_line() && first_number_.emplace(pivot.source, static_cast<int>(pivots)).second)
      pivots += steps_of(s_, s_.loops_between(scope_, s_.region(pivot.source))) * s_[pivot.source].length;
    if (std::max(count_, pivots) >= 0x1p31) throw Unsolved{"its loops allow 2^31 steps or more"};
  }
}

std::vector<LoopId> Candidates::counted_loops(Id threshold) const {
  std::vector<LoopId> loops = s_.loops_between(scope_, s_.region(threshold));
  std::erase_if(loops, [&](LoopId loop) { return uses_.needs_last_step_alone(threshold, loop); });
  return loops;
}

Id Candidates::step_number(const std::vector<LoopId>& loops) {
  Id number = s_.integer(0);
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop)
    number = s_.affine(number, s_.loop(*loop).count, s_.loop(*loop).index);
  return number;
}

Id Candidates::rank_of(Id threshold) {
  return s_.make(Op::int_add, {step_of(threshold), s_.integer(first_rank_.at(threshold))});
}

Id Candidates::number_of(const Pivot& pivot) {
  if (pivot.is_line()) return s_.integer(0);
  const Id first = s_.affine(step_number(s_.loops_between(scope_, s_.region(pivot.source))), s_[pivot.source].length,
                             s_.integer(first_number_.at(pivot.source)));
  return pivot.element == none ? first : s_.make(Op::int_add, {first, pivot.element});
}

bool Candidates::can_list() const {
  const auto is_single = [&](Id threshold) { return counted_loops(threshold).empty(); };
  return line_ != nullptr ? count_ <= most_listed : std::ranges::all_of(thresholds_, is_single);
}

/// The values that it has at the steps that count for a threshold, as one array of the scope.
Id Candidates::recorded(Id value, Id threshold) {
  const auto [entry, is_new] = records_.try_emplace({value, threshold}, value);
  if (!is_new) return entry->second;
  for (const LoopId loop : s_.loops_between(scope_, s_.region(threshold))) {
    const int length = s_[value].length;
    const bool is_last = uses_.needs_last_step_alone(threshold, loop);
    if (is_last && !s_.graph().encloses(loop, s_.region(value))) continue;
    const Id record =
        s_.carry_in(loop, s_.expand(s_.constant(0, s_[value].type), length * (is_last ? 1 : s_.loop(loop).count)));
    s_.set_next(record,
                is_last ? value : s_.make(Op::scatter_add, {record, s_.loop(loop).index, value}, with::stride(length)));
    value = s_.result(record);
  }
  return entry->second = value;
}

std::vector<Candidate> Candidates::list(Id threshold) {
  std::vector<Candidate> found;
  for (int k = 0; k < steps_of(s_, counted_loops(threshold)); ++k) {
    found.push_back(
        candidate(threshold, [&](Id value) { return s_.load(recorded(value, threshold), s_.integer(k), 1, 1); }));
    found.back().rank = s_.integer(first_rank_.at(threshold) + k);
  }
  return found;
}

/// `lift` brings a value of the threshold's own step to where the candidate is wanted.
Candidate Candidates::candidate(Id threshold, const Lift& lift) {
  const Threshold& t = forms_.thresholds.at(threshold);
  s_.place = s_[threshold].place;
  std::optional<Responses> own;
  Responses& responses = line_ != nullptr ? *line_->responses : own.emplace(s_, t.pivot);
  const Id zero = s_.constant(0), guard = s_.rules.are_live ? s_.boolean(true) : uses_.guard_of(threshold, responses);
  Candidate c{.root = lift(t.root),
              .rank = rank_of(threshold),
              .pivot = line_ != nullptr ? s_.integer(0) : lift(number_of(t.pivot))};
  Id counts = none;
  if (!t.pivot.is_line() && s_[t.pivot.source].op == Op::draw) {
    c.chance = lift(draw_chance(t, c.pull));
    c.pull = lift(c.pull);
  } else {
    c.chance = noise_chance(t, lift, c.pull, counts);
  }
  if (counts == none) counts = s_.less(zero, c.chance);  // which a NaN is not
  if (!s_.graph().is_constant(guard, 1)) {
    const Id as_real = s_.select(guard, s_.constant(1), zero), lifted = lift(as_real);
    counts = s_.both(counts, lifted == as_real ? guard : s_.less(zero, lifted));
  }
  c.chance = s_.select(counts, c.chance, zero);
  return c;
}

Id Candidates::noise_chance(const Threshold& t, const Lift& lift, Id& pull, Id& counts) {
  const Id zero = s_.constant(0), one = s_.constant(1);
  const auto place_of = [&](Id root) { return line_ != nullptr ? s_.add(line_->position, lift(root)) : lift(root); };
  const Id at = place_of(t.root);
  pull = lift(t.root);
  Id chance = none;
  if (is_normal(s_, t.pivot)) {
    const Id log_density =
        s_.sub(s_.mul(s_.mul(at, s_.constant(-0.5)), at), s_.constant(std::log(2 * std::numbers::pi) / 2));
    // Subnormal numbers are slow, and far roots common.
    const Id least = s_.constant(s_.symbols().precision == Precision::float32 ? -70 : -650);
    chance = s_.call(Op::exp, s_.make(Op::max, {log_density, least}));
    counts = s_.less(least, log_density);
  } else if (s_.rules.are_live) {
    chance = s_.select(s_.both(s_.less(zero, at), s_.less(at, one)), one, zero, ir::Seam::jump);
  } else {
    // The density is 1, but a root in the far tail of an inverse CDF hardly moves, and should seldom be picked.
    chance = s_.call(Op::sqrt, s_.make(Op::max, {s_.mul(at, s_.sub(one, at)), zero}));
    pull = s_.make(Op::attach, {zero, pull, s_.div(one, chance)});
  }
  if (t.cell_start == none) return chance;

  const auto share_below = [&](Id root) {
    if (!is_normal(s_, t.pivot)) return s_.make(Op::min, {s_.make(Op::max, {place_of(root), zero}), one});
    // Of the nearer tail, which keeps its digits.
    const Id outwards = s_.select(s_.less(at, zero), s_.constant(-std::sqrt(0.5)), s_.constant(std::sqrt(0.5)));
    return s_.mul(s_.constant(0.5), s_.call(Op::erfc, s_.mul(place_of(root), outwards)));
  };
  const Id share = s_.call(Op::abs, s_.sub(share_below(t.cell_end), share_below(t.cell_start)));
  return s_.select(s_.less(zero, share), s_.div(chance, share), zero);
}

/// Only the density q is known. dF(r) is q(r) dr, and for a pathwise draw also the change in the mass below r. The
/// sample's own draw x gives that as [x < r] d log q(x), or from above as -[x > r] d log q(x), less what the end of the
/// support takes with it. The side of the nearer tail varies less.
Id Candidates::draw_chance(const Threshold& t, Id& pull) {
  const Id x = t.pivot.source, zero = s_.constant(0), one = s_.constant(1);
  Id found = x;
  while (s_[found].op != Op::density || s_[found].draw() != s_[x].draw()) ++found;
  const auto density = s_[found].as<ir::Density>();
  const auto at = [&](Id of, Id latent) {
    return s_.substitute(of, x, [&](Id id) { return id == x ? latent : none; });
  };
  const Id log_q = at(density.log_density, t.root), log_own = s_.make(Op::min, {density.log_density, s_.constant(40)});
  const Id chance = s_.call(Op::exp, s_.make(Op::min, {s_.sub(log_q, log_own), zero}));

  const Id value = at(density.value, t.root), is_below = s_.less(x, t.root);
  const Id is_rising =
      s_.select(is_below, s_.invert(s_.less(value, density.value)), s_.invert(s_.less(density.value, value)));
  if (s_.rules.are_live) {
    pull = s_.select(is_rising, value, s_.neg(value));
    return s_.call(Op::exp, log_q);
  }
  const Id per_chance = s_.call(Op::exp, s_.make(Op::max, {log_q, log_own}));
  pull = s_.make(Op::attach, {zero, value, s_.select(is_rising, per_chance, s_.neg(per_chance))});
  if (s_.unmarked(x) == x) return chance;

  const Id step = s_.add(s_.mul(s_.call(Op::abs, t.root), s_.constant(0x1p-10)), s_.constant(0x1p-14));
  const Id from_above = s_.less(at(density.log_density, s_.add(t.root, step)), s_.sub(log_q, s_.constant(1e-5)));
  const Id side = s_.sub(s_.select(is_below, one, zero), s_.select(from_above, one, zero));
  pull = s_.make(Op::attach, {pull, at(density.log_density, s_.call(Op::stop_gradient, x)), s_.div(side, chance)});
  for (const Id end : {density.low, density.high}) {
    if (!s_.is_parametric(end)) continue;
    const Id flow = s_.neg(s_.div(s_.call(Op::exp, at(density.log_density, end)), chance));
    pull = s_.make(Op::attach,
                   {pull, end, s_.select(end == density.high ? from_above : s_.invert(from_above), flow, zero)});
  }
  return chance;
}

void Candidates::offer(Candidate& kept, const Candidate& offered, LoopId region) {
  const bool is_first = s_.graph().is_constant(kept.chance, 0);
  const Id uniform = is_first ? s_.constant(0) : s_.inside(region, [&] { return s_.noise({.picks_jump = true}, 1); });
  if (uniform == none) throw Unsolved{"its loops allow more than 2^62 steps"};
  kept.chance = s_.add(kept.chance, offered.chance);
  const Id takes = s_.less(is_first ? uniform : s_.mul(uniform, kept.chance), offered.chance);
  for (const auto field : fields) kept.*field = s_.select(takes, offered.*field, kept.*field);
}

Candidate Candidates::pick() {
  if (!can_list()) return pick_in(scope_);
  Candidate kept{s_.constant(0), s_.constant(0), s_.constant(0), s_.integer(-1), s_.integer(line_ != nullptr ? 0 : -1)};
  for (const Id threshold : thresholds_) {
    for (const Candidate& offered : list(threshold)) offer(kept, offered, scope_);
  }
  return kept;
}

Candidate Candidates::pick_in(LoopId region) {
  Candidate kept{s_.constant(0), s_.constant(0), s_.constant(0), s_.integer(-1), s_.integer(-1)};
  if (region != scope_) {
    kept.chance = s_.carry_in(region, kept.chance);
    for (const auto field : fields) kept.*field = s_.carry_in(region, kept.*field);
    if (pulls_are_roots_) kept.pull = kept.root;
  }
  const Candidate carried = kept;
  std::set<LoopId> inner;
  for (const Id threshold : thresholds_) {
    const bool is_single = counted_loops(threshold).empty();
    const LoopId own = is_single ? scope_ : s_.region(threshold);
    if (own != region) {
      if (s_.graph().encloses(region, own)) inner.insert(s_.loops_between(region, own).back());
      continue;
    }
    Candidate offered = is_single ? list(threshold)[0] : candidate(threshold, std::identity());
    for (const LoopId loop : s_.loops_between(scope_, own)) {
      if (!uses_.needs_last_step_alone(threshold, loop)) continue;
      const Id is_last = s_.make(Op::int_equal, {s_.loop(loop).index, s_.integer(s_.loop(loop).count - 1)});
      offered.chance = s_.select(is_last, offered.chance, s_.constant(0));
    }
    offer(kept, offered, region);
  }
  for (const LoopId loop : inner) offer(kept, pick_in(loop), region);
  if (region == scope_) return kept;

  const auto finish = [&](Id Candidate::* field) {
    s_.set_next(carried.*field, kept.*field);
    kept.*field = s_.result(carried.*field);
  };
  finish(&Candidate::chance);
  std::ranges::for_each(fields, finish);
  return kept;
}

}  // namespace montegrad::passes::jumps
