// A pathwise derivative sees only slopes. Where a parameter moves a jump of f, it misses the samples that cross:
//
//   d E[f] = E[ df + the sum over thresholds of (f below - f above) dF(r) ],
//
// where r is the value of one noise, the pivot, at which the comparison turns, and F is that noise's distribution. Each
// term becomes a cost whose value is 0, so reverse mode finds it for all parameters at once.
//
//   thresholds.cpp, peel.cpp   find each r, with factors.cpp
//   line.cpp, intervals.cpp    a pivot that spans a whole path
//   candidates.cpp             dF(r), and which threshold a sample replays
//   replay.cpp                 f below - f above
#include <fmt/core.h>

#include <algorithm>

#include "host/ir/work.hpp"
#include "host/passes/jumps/alarms.hpp"
#include "host/passes/jumps/jumps.hpp"
#include "host/passes/jumps/replay.hpp"

namespace montegrad::passes {
namespace jumps {
namespace {

/// One try at all the jumps, with the line or without.
class TermAdder {
 public:
  TermAdder(const Graph& graph, const std::vector<Id>& jumps, const TermRules& rules)
      : s_(graph), jumps_(jumps), plain_work_(work_since(0)) {
    s_.rules = rules;
  }

  /// If it fails, it adds to `excluded` the normals that were in the way, and says whether there were any.
  bool try_line(Flags& excluded) {
    line_ = std::make_unique<Line>(s_, jumps_, excluded);
    if (!line_->responses) return false;
    Solver solver(s_, jumps_, forms_, line_->responses.get(), line_->has_other_noise);
    try {
      for (const Id jump : jumps_) solver.solve(jump);
      if (!s_.rules.are_live) merge_intervals(s_, forms_, *line_->responses);
      add_terms();
      return false;
    } catch (const Unsolved&) {
      if (solver.obstacle() == none) return false;
    }
    bool found = false;
    s_.reads(line_->responses->first_cause(solver.obstacle()), 0, [&](Id id) {
      found |= std::ranges::binary_search(line_->sources, id) && ir::raise(excluded, id);
      return false;
    });
    return found;
  }

  void try_edges() {
    Solver solver(s_, jumps_, forms_, nullptr, true);
    for (const Id jump : jumps_) {
      try {
        solver.solve(jump);
      } catch (const Unsolved& why) {
        result.unsolved[jump] = why.reason;
      }
    }
    try {
      if (result.unsolved.empty()) add_terms();
    } catch (const Unsolved& why) {
      for (const Id jump : jumps_) {
        if (std::ranges::any_of(thresholds_of(jump), [&](Id t) { return at_fault_.contains(t); }))
          result.unsolved[jump] = why.reason;
      }
    }
  }

  BoundaryTerms result;

  /// Whether a run may fail, though the derivative exists.
  bool doubted() const { return !doubted_.empty(); }
  void refuse_doubts() {
    if (doubted_.empty()) return;
    result.graph.reset();
    result.refused_a_risk = true;
    for (const Id jump : doubted_) result.unsolved[jump] = "the factor of its draw may be 0";
  }

 private:
  /// Of the nodes from `first` on, for one sample.
  double work_since(Id first) const {
    double work = 0;
    for (Id id = first; id < s_.graph().size(); ++id) {
      const Node& node = s_[id];
      if (node.is_fixed() || ir::is_mark(node.op) || ir::is_effect(node.op) || has(node.op, trait::of_loop)) continue;
      work += ir::work_of(s_.graph(), id) * ir::repeats_of(s_.graph(), node.region);
    }
    return work;
  }

  /// Calls `visit` on what a jump's form has added to the model.
  void visit_form(Id jump, const std::function<void(Id)>& visit) const {
    std::unordered_set<Id> seen;
    for (std::vector<Id> waiting{forms_.of.at(jump)}; !waiting.empty();) {
      const Id id = waiting.back();
      waiting.pop_back();
      if (s_.is_original(id) || !seen.insert(id).second) continue;
      visit(id);
      if (!forms_.thresholds.contains(id)) std::ranges::copy(s_[id].operands, std::back_inserter(waiting));
    }
  }
  std::vector<Id> thresholds_of(Id jump) const {
    std::vector<Id> found;
    visit_form(jump, [&](Id id) {
      if (forms_.thresholds.contains(id)) found.push_back(id);
    });
    return found;
  }

  void add_terms() {
    for (const LoopId loop : forms_.run_to_end) s_.set_running(loop, none);
    const Uses uses(s_, forms_);
    std::map<LoopId, std::vector<Id>> by_scope;
    for (const Id threshold : uses.thresholds()) {
      const Threshold& t = forms_.thresholds[threshold];
      if (t.is_tangent && !s_.rules.allows_risks) at_fault_.insert(threshold);
      by_scope[uses.scope_of(threshold, t.pivot)].push_back(threshold);
    }
    result.refused_a_risk = !at_fault_.empty();
    if (result.refused_a_risk) throw Unsolved{"its boundary term would have infinite variance"};
    widen_shared_scopes(by_scope);
    for (const auto& [scope, thresholds] : by_scope) {
      at_fault_ = {thresholds.begin(), thresholds.end()};
      Candidates candidates(s_, forms_, uses, line_.get(), scope, thresholds);
      if (line_ && !candidates.can_list()) throw Unsolved{"the line has too many thresholds"};
      if (s_.rules.are_live) require_few(candidates);
      add_terms_of(candidates, uses);
    }
    finish();
  }

  /// Two roots on the line could cross, and the term for that would need a line of its own.
  void require_few(const Candidates& candidates) const {
    constexpr int most = 16;
    if (!candidates.can_list() || candidates.count() > (line_ ? 1 : most))
      throw Unsolved{
          fmt::format("at second order it must have at most {} thresholds, and none in a path's loop", most)};
    for (const Id threshold : candidates.thresholds()) {
      if (forms_.thresholds.at(threshold).cell_start != none) throw Unsolved{"a rounding has none at second order"};
    }
  }

  /// The thresholds of one source must be ranked together.
  void widen_shared_scopes(std::map<LoopId, std::vector<Id>>& by_scope) const {
    std::map<Id, LoopId> of_source;
    for (const auto& [scope, thresholds] : by_scope) {
      for (const Id t : thresholds)
        of_source.try_emplace(forms_.thresholds.at(t).pivot.source, scope);  // outer loops come first
    }
    for (const auto& [scope, thresholds] : std::exchange(by_scope, {})) {
      for (const Id t : thresholds) by_scope[of_source[forms_.thresholds.at(t).pivot.source]].push_back(t);
    }
  }

  void add_terms_of(Candidates& candidates, const Uses& uses) {
    constexpr double most_paths = 4, free_work = 500, most_looked_at = 2e7;
    std::vector<std::pair<int, Id>> terms;
    const auto add_term = [&](const std::vector<Id>& among, const Candidate& c) {
      const Id zero = s_.constant(0), counts = s_.less(zero, c.chance);
      const std::vector<Id> sizes = replay_across(s_, forms_, uses, line_.get(), candidates, among, c);
      for (int k = 0; k < std::ssize(sizes); ++k) {
        if (sizes[k] == zero) continue;
        // Either factor may be a NaN where there is no root. Outside loops the mask on one is carried to the other.
        Id weight = s_.mul(c.chance, sizes[k]);
        if (candidates.scope() != ir::top) weight = s_.select(counts, weight, zero);
        // A root is computed even in an arm that is not selected, whose checks must not fire.
        const Id pull = s_.call(Op::unchecked, s_.select(counts, c.pull, zero));
        terms.emplace_back(k, s_.make(Op::attach, {zero, pull, s_.call(Op::unchecked, weight)}));
      }
    };
    const bool must_list = s_.rules.are_live;
    bool replays_all = must_list || (candidates.can_list() && candidates.count() * s_.graph().size() < most_looked_at);
    double work = 0;
    for (auto threshold = candidates.thresholds().begin(); replays_all && threshold != candidates.thresholds().end();
         ++threshold) {
      for (const Candidate& c : candidates.list(*threshold)) {
        const Id first = s_.graph().size();
        add_term({*threshold}, c);
        work += work_since(first);
      }
      replays_all = must_list || candidates.count() <= 2 ||
                    work <= most_paths * plain_work_ + free_work * ir::repeats_of(s_.graph(), candidates.scope());
    }
    if (!replays_all) {
      terms.clear();
      add_term(candidates.thresholds(), candidates.pick());
      for (const Id threshold : candidates.thresholds()) picked_among_[threshold] = candidates.count();
    }
    constexpr int most_watched = 4;
    if (candidates.can_list() && candidates.count() <= most_watched && (!line_ || line_->has_other_noise)) {
      for (const Id threshold : candidates.thresholds()) {
        if (s_.has_spread(forms_.thresholds[threshold].root))
          watch_for_a_narrow_pivot(s_, candidates.list(threshold)[0].root, candidates.scope(), s_[threshold].place);
      }
    }
    for (const auto& [objective, term] : terms)
      s_.inside(candidates.scope(),
                [&, k = objective, cost = term] { return s_.make(Op::cost, {cost}, with::objective(k)); });
  }

  void finish() {
    std::map<Id, Id> checked;
    for (const Id jump : jumps_) {
      bool has_checks = false;
      visit_form(jump, [&](Id id) {
        has_checks |= forms_.checks.contains(id);
        if (forms_.doubts.contains(id)) doubted_.insert(jump);
        if (forms_.preconditions.contains(id) && required_.insert(s_[id][1]).second) require_once(s_, id);
      });
      if (has_checks) checked[jump] = s_.make(Op::with_faults, {jump, forms_.of[jump]});
      const std::vector<Id> thresholds = thresholds_of(jump);
      result.methods[jump] = describe(thresholds);
      if (std::ranges::any_of(thresholds, [&](Id t) { return forms_.thresholds[t].is_tangent; }))
        warn_of_tangent(s_, s_[jump].place);
    }
    result.normals_on_line = line_ ? line_->normals : 0;
    result.steps_on_line = line_ ? line_->steps : 0;
    result.graph = std::make_unique<Graph>(s_.in_order(checked));
  }

  std::string describe(const std::vector<Id>& thresholds) const {
    if (thresholds.empty()) return "which is 0";
    const Pivot& pivot = forms_.thresholds.at(thresholds[0]).pivot;
    std::string text = pivot.is_line() ? fmt::format("along a line through {} normals", line_->normals)
                       : s_[pivot.source].op == Op::draw
                           ? "from the density of the draw at " + s_[pivot.source].place.text()
                           : "along one draw";
    if (forms_.run_to_end.contains(s_.region(thresholds[0]))) text += "; its loop now runs to its limit";
    const auto among = picked_among_.find(thresholds[0]);
    if (among != picked_among_.end()) text += fmt::format("; a sample replays one of {} thresholds", among->second);
    return text;
  }

  Sketch s_;
  const std::vector<Id>& jumps_;
  double plain_work_;
  Forms forms_;
  std::unique_ptr<Line> line_;
  std::set<Id> at_fault_;  // the thresholds whose terms are being added
  std::set<Id> required_, doubted_;
  std::map<Id, double> picked_among_;
};

}  // namespace
}  // namespace jumps

BoundaryTerms add_boundary_terms(const Graph& graph, const std::vector<Id>& jumps, const TermRules& rules) {
  constexpr int most_lines = 4;
  BoundaryTerms on_line;
  Flags excluded(graph.size());
  for (int k = 0; k < most_lines; ++k) {
    jumps::TermAdder adder(graph, jumps, rules);
    const bool can_try_fewer = adder.try_line(excluded);
    on_line = std::move(adder.result);
    if (on_line.graph && !adder.doubted()) return on_line;
    if (!can_try_fewer) break;
  }
  jumps::TermAdder adder(graph, jumps, rules);
  adder.try_edges();
  if (adder.result.graph && !adder.doubted()) return std::move(adder.result);
  if (rules.allows_risks) return on_line.graph ? std::move(on_line) : std::move(adder.result);
  adder.result.refused_a_risk |= on_line.graph != nullptr;
  adder.refuse_doubts();
  return std::move(adder.result);
}

}  // namespace montegrad::passes
