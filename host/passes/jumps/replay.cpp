// Only what the pivot reaches is copied, and only what the threshold reaches is copied twice. The two sides share their
// loops, and so their noise. They have no derivatives, densities or checks, and every draw is made again.
//
// A comparison is never evaluated at its own root, where rounding would decide it. The other thresholds of the pinned
// pivot are decided by comparing roots, and equal roots by their ranks. So the jumps at one point add up to the whole.
#include "host/passes/jumps/replay.hpp"

#include <algorithm>

namespace montegrad::passes::jumps {
namespace {

class Replay {
 public:
  Replay(Sketch& s, const Forms& forms, const Uses& uses, Line* line, Candidates& candidates,
         const std::vector<Id>& among, const Candidate& picked)
      : s_(s),
        forms_(forms),
        line_(line),
        candidates_(candidates),
        scope_(candidates.scope()),
        picked_(picked),
        among_(among.begin(), among.end()),
        split_(uses.downstream_of(among)) {
    if (line != nullptr) sources_.insert(line->sources.begin(), line->sources.end());
    for (const Id threshold : among) {
      if (line == nullptr) sources_.insert(forms_.thresholds.at(threshold).pivot.source);
    }
    std::vector<Id> seeds(sources_.begin(), sources_.end());
    if (line != nullptr) std::ranges::copy(candidates.thresholds(), std::back_inserter(seeds));
    moved_ = uses.downstream_of(seeds);
    for (const Id threshold : moved_) {
      const auto found = forms_.thresholds.find(threshold);
      if (found != forms_.thresholds.end()) on_pivot_[found->second.pivot].insert(threshold);
    }
  }

  std::vector<Id> run() {
    std::vector<Id> costs;
    std::ranges::copy_if(split_, std::back_inserter(costs), [&](Id id) { return s_[id].op == Op::cost; });
    std::ranges::sort(costs);
    std::map<std::pair<int, LoopId>, Id> sums;
    for (const Id cost : costs) {
      const Node node = s_[cost];
      const Id below = copy_of(node[0], 0), jump = difference(below, copy_of(node[0], 1));
      Id& sum = sums.try_emplace({node.objective(), loop_for(node.region)}, s_.constant(0)).first->second;
      sum = s_.add(sum, jump);
    }
    finish_loops();
    std::vector<Id> jumps(s_.symbols().objectives(), s_.constant(0));
    for (const auto& [where, sum] : sums)
      jumps[where.first] = s_.add(jumps[where.first], s_.total(sum, where.second, scope_));
    return jumps;
  }

 private:
  /// A factor that both have is applied once.
  Id difference(Id a, Id b) {
    const Node x = s_[a], y = s_[b];
    if ((x.op == Op::mul || x.op == Op::div) && y.op == x.op && x[1] == y[1] && s_[x[1]].is_fixed())
      return s_.make(x.op, {difference(x[0], y[0]), x[1]});
    return s_.sub(a, b);
  }

  bool is_inside(LoopId region) const { return region != scope_ && s_.graph().encloses(scope_, region); }
  bool is_copied(Id id) const {
    const LoopId region = s_.region(id);
    return is_inside(region) || (region == scope_ && s_[id].op != Op::carried && moved_.contains(id));
  }
  int key_of(Id id, int side) const { return 2 * id + (split_.contains(id) ? side : 0); }
  Id known(Id id, int side) const { return is_copied(id) ? copies_.at(key_of(id, side)) : id; }

  LoopId loop_for(LoopId loop) {
    if (!is_inside(loop)) return loop;
    if (!loops_.contains(loop)) {
      const LoopId parent = loop_for(s_.loop(loop).parent);
      loops_[loop] = s_.add_loop(parent, s_.loop(loop).count);
      if (s_.loop(loop).running != none) without_running_.push_back(loop);
    }
    return loops_[loop];
  }

  void finish_loops() {
    while (!without_next_.empty() || !without_running_.empty()) {
      if (!without_next_.empty()) {
        const int key = without_next_.back();
        without_next_.pop_back();
        const Id next = copy_of(s_[key / 2][1], key % 2);
        s_.set_next(copies_[key], next);
        continue;
      }
      const LoopId loop = without_running_.back();
      without_running_.pop_back();
      const Node running = s_[s_.loop(loop).running];
      const auto on_either_side = [&](Id id) {
        const Id below = copy_of(id, 0), above = copy_of(id, 1);
        return below == above ? below : s_.either(below, above);
      };
      const Id any = s_.carry_in(loops_[loop], on_either_side(running[0]));
      s_.set_next(any, on_either_side(running[1]));
      s_.set_running(loops_[loop], any);
    }
  }

  Id copy_of(Id id, int side) {
    const auto is_done = [&](int key) { return !is_copied(key / 2) || copies_.contains(key); };
    const auto needs = [&](int key) {
      std::vector<int> keys = inputs_of(key / 2);
      for (int& x : keys) x = key_of(x, key % 2);
      return keys;
    };
    work_up(key_of(id, side), is_done, needs, [&](int key) {
      const Id made = copy(key / 2, key % 2);
      copies_[key] = made;
    });
    return known(id, side);
  }

  /// On the line, most values of the top level follow from their slopes, with no need to run their loops again.
  bool follows_from_slope(Id id) const {
    return line_ != nullptr && s_.is_original(id) && (s_.region(id) == ir::top || sources_.contains(id)) &&
           line_->responses->of(id).has_slope();
  }

  std::vector<Id> inputs_of(Id id) {
    if (follows_from_slope(id)) return s_.region(id) == ir::top ? std::vector<Id>() : s_[id].operands;
    if (line_ != nullptr && forms_.thresholds.contains(id)) return {};
    return s_[id].op == Op::carried ? std::vector{s_[id][0]} : replay_inputs(s_, forms_, id);
  }

  Id copy(Id id, int side) {
    const Node node = s_[id];
    s_.place = node.place;
    if (follows_from_slope(id)) {
      const Id slope = copy_of(line_->responses->slope(id), side), shift = s_.mul(slope, picked_.root);
      const Id own = node.region == ir::top ? id : with_copies(node, side);
      return line_->responses->of(id).kind == Response::Kind::affine ? s_.add(own, shift)
                                                                     : s_.mul(own, s_.call(Op::exp, shift));
    }
    if (const auto found = forms_.of.find(id); found != forms_.of.end()) return known(found->second, side);
    if (forms_.thresholds.contains(id)) return outcome(id, side);
    if (s_.rules.are_live) require_differentiable(id);
    if (s_.rules.are_live && node.op == Op::stop_gradient) return with_copies(node, side);
    switch (node.op) {
      case Op::index: return s_.loop(loop_for(node.region)).index;
      case Op::carried:
        return without_next_.push_back(key_of(id, side)), s_.carry_in(loop_for(node.region), known(node[0], side));
      case Op::result: return s_.result(known(node[0], side));
      case Op::draw:
        if (s_.symbols().draws[node.draw()].chosen == Estimator::enumerate) return same_outcome(id);
        [[fallthrough]];
      default: break;
    }
    const Id copied = inputs_of(id).size() < node.operands.size() || (ir::is_mark(node.op) && node.operands.size() == 1)
                          ? known(node[0], side)
                          : with_copies(node, side, s_.is_original(id));
    return sources_.contains(id) ? pinned(id, copied) : copied;
  }

  /// A copy has lost its marks.
  void require_differentiable(Id id) const {
    const Node& node = s_[id];
    const bool is_pinned = sources_.contains(id) && node.region == scope_;
    if (node.op == Op::draw && s_.symbols().draws[node.draw()].chosen != Estimator::pathwise && !is_pinned)
      throw Unsolved{"at second order its draw must not reach a scored one, as it does at " + node.place.text()};
    if (node.op == Op::attach) throw Unsolved{"at second order its draw must not reach a custom derivative"};
  }

  Id with_copies(const Node& node, int side, bool is_original = true) {
    std::vector<Id> operands = node.operands;
    for (Id& x : operands) x = known(x, side);
    ir::Attribute attribute = node.attribute;
    if (attribute.kind == ir::Attribute::Kind::seam && !s_.rules.are_live) attribute = with::seam(ir::Seam::smooth);
    const bool counts_crossings = !is_original && node.op == Op::select && node.type == ir::Type::integer;
    if (counts_crossings && s_.rules.are_live) attribute = with::seam(ir::Seam::jump);
    return s_.make(node.op, node.type, node.length, operands, attribute);
  }

  /// The sum over an enumerated draw's outcomes has the sample's own masses, so they must not move.
  Id same_outcome(Id draw) {
    const Node node = s_[draw];
    bool moves = moved_.contains(draw);
    for (const LoopId loop : s_.loops_between(scope_, node.region)) moves |= moved_.contains(s_.loop(loop).running);
    if (moves) throw Unsolved{"it changes the odds of the enumerated draw at " + node.place.text()};
    return s_.inside(loop_for(node.region), [&] { return with_copies(node, 0); });
  }

  Id pinned(Id source, Id own) {
    const Id offset = s_.make(Op::int_sub, {picked_.pivot, copy_of(candidates_.number_of({source}), 0)});
    const int length = s_[source].length;
    if (length == 1)
      return s_.select(equal(picked_.pivot, copy_of(candidates_.number_of({source}), 0)), picked_.root, own);
    const Id element = s_.make(Op::int_min, {s_.make(Op::int_max, {offset, s_.integer(0)}), s_.integer(length - 1)});
    const Id shift =
        s_.select(equal(element, offset), s_.sub(picked_.root, s_.load(own, element, 1, 1)), s_.constant(0));
    return s_.make(Op::scatter_add, {own, element, shift}, with::stride(1));
  }

  Id equal(Id a, Id b) { return a == b ? s_.boolean(true) : s_.make(Op::int_equal, {a, b}); }

  /// At the pinned pivot the two sides have not yet parted, so either will do.
  Id root_of(Id threshold) {
    const Threshold& t = forms_.thresholds.at(threshold);
    if (line_ == nullptr) return copy_of(t.root, 0);
    if (t.cell_start != none) return s_.add(picked_.root, copy_of(t.root, 0));
    const Id step = copy_of(candidates_.step_of(threshold), 0);
    return s_.load(candidates_.recorded_roots(threshold), step, 1, 1);
  }

  Id rank_of(Id threshold) { return copy_of(candidates_.rank_of(threshold), 0); }
  Id is_picked(Id threshold) { return equal(rank_of(threshold), picked_.rank); }

  /// Whether its root can be computed before any outcome of its pivot. One may be in another element of a vector.
  bool has_early_root(Id threshold) {
    const auto [entry, is_new] = early_roots_.try_emplace(threshold, true);
    const Threshold& t = forms_.thresholds.at(threshold);
    std::unordered_set<Id> seen;
    for (std::vector<Id> waiting(is_new ? 1 : 0, t.root); !waiting.empty() && entry->second;) {
      const Id id = waiting.back();
      waiting.pop_back();
      const bool is_state = s_[id].op == Op::carried && s_.graph().encloses(s_.region(id), s_.region(threshold));
      if (id < t.pivot.source || is_state || !seen.insert(id).second) continue;
      entry->second = !forms_.thresholds.contains(id);
      std::ranges::copy(replay_inputs(s_, forms_, id), std::back_inserter(waiting));
    }
    return entry->second;
  }

  /// Whether the picked threshold of the same pivot lies past this one.
  Id comes_before(Id threshold) {
    const Pivot& pivot = forms_.thresholds.at(threshold).pivot;
    const std::set<Id>& siblings = on_pivot_[pivot];
    const Id root = root_of(threshold), wins_ties = s_.make(Op::int_less, {rank_of(threshold), picked_.rank});
    const auto is_rounding = [&](Id other) { return forms_.thresholds.at(other).cell_start != none; };
    // Roots that noise moves apart meet at a jump of the term, which must be solved in its turn.
    const bool may_cross = s_.rules.are_live && (s_.has_spread(root) || s_.has_spread(picked_.root));
    if (may_cross || (line_ != nullptr && std::ranges::none_of(siblings, is_rounding)))
      return s_.select(wins_ties, s_.invert(s_.less(picked_.root, root)), s_.less(root, picked_.root));

    // A replay may round a root differently. So the picked one is computed again if it is of this step, and roots that
    // are within rounding of it count as equal.
    Id picked = picked_.root;
    for (const Id other : siblings) {
      if (line_ == nullptr && siblings.size() <= 16 && among_.contains(other) &&
          s_.region(other) == s_.region(threshold) && has_early_root(other))
        picked = s_.select(is_picked(other), root_of(other), picked);
    }
    const Id rounding = s_.constant(s_.symbols().precision == Precision::float32 ? 0x1p-18 : 0x1p-44);
    const Id slack = s_.mul(s_.add(s_.call(Op::abs, picked), s_.constant(is_uniform(pivot) ? 0 : 1)), rounding);
    return s_.less(root, s_.select(wins_ties, s_.add(picked, slack), s_.sub(picked, slack)));
  }

  Id outcome(Id threshold, int side) {
    const Pivot& pivot = forms_.thresholds.at(threshold).pivot;
    const auto as_it_falls = [&] { return with_copies(Node(s_[threshold]), side); };
    if (line_ == nullptr && !sources_.contains(pivot.source)) return as_it_falls();
    const bool is_alone = line_ == nullptr && on_pivot_[pivot].size() == 1 && pivot.element == none &&
                          s_.region(threshold) == s_.region(pivot.source);
    Id at_pin = is_alone ? s_.boolean(side == 1) : comes_before(threshold);
    if (!is_alone && among_.contains(threshold))
      at_pin = s_.select(is_picked(threshold), s_.boolean(side == 1), at_pin);
    // A live threshold matters at one step alone, and its others would pass for jumps of the term.
    if (line_ != nullptr || (s_.rules.are_live && is_alone && among_.contains(threshold))) return at_pin;
    const Id is_pinned = equal(copy_of(candidates_.number_of(pivot), 0), picked_.pivot);
    return s_.select(is_pinned, at_pin, as_it_falls());
  }

  bool is_uniform(const Pivot& pivot) const {
    return !pivot.is_line() && s_[pivot.source].op == Op::noise && !s_.symbols().sites[s_[pivot.source].site()].normal;
  }

  Sketch& s_;
  const Forms& forms_;
  Line* line_;
  Candidates& candidates_;
  LoopId scope_;
  Candidate picked_;
  std::set<Id> among_, sources_;
  std::unordered_set<Id> split_, moved_;
  std::map<Pivot, std::set<Id>> on_pivot_;
  std::unordered_map<int, Id> copies_;  // by key
  std::map<Id, bool> early_roots_;
  std::map<LoopId, LoopId> loops_;
  std::vector<int> without_next_;
  std::vector<LoopId> without_running_;
};

}  // namespace

std::vector<Id> replay_across(Sketch& sketch, const Forms& forms, const Uses& uses, Line* line, Candidates& candidates,
                              const std::vector<Id>& among, const Candidate& picked) {
  return Replay(sketch, forms, uses, line, candidates, among, picked).run();
}

}  // namespace montegrad::passes::jumps
