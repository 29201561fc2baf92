#pragma once

#include "host/passes/jumps/line.hpp"
#include "host/passes/jumps/uses.hpp"

namespace montegrad::passes::jumps {

/// A threshold at one step of its loops. Its boundary term is chance * (f below - f above) * the derivative of `pull`.
struct Candidate {
  Id chance = none;  // 0 if it has no root
  Id pull = none;
  Id root = none;
  Id rank = none;   // its own number, which also orders equal roots
  Id pivot = none;  // the number of its pivot
};

/// The thresholds that share a scope.
class Candidates {
 public:
  /// `line` is null unless they are on it.
  Candidates(Sketch& sketch, const Forms& forms, const Uses& uses, Line* line, LoopId scope,
             std::vector<Id> thresholds);

  LoopId scope() const { return scope_; }
  const std::vector<Id>& thresholds() const { return thresholds_; }
  /// How many times the scope meets them, all told.
  double count() const { return count_; }

  /// Whether `list` can give them all.
  bool can_list() const;
  /// Each instance of one, as values of the scope itself.
  std::vector<Candidate> list(Id threshold);
  /// One of them all, picked in proportion to its chance, and with the sum of their chances.
  Candidate pick();

  // The model's own values for these, which a replay computes again.
  Id rank_of(Id threshold);
  Id number_of(const Pivot& pivot);
  Id step_of(Id threshold) { return step_number(counted_loops(threshold)); }
  /// On the line, the roots that a threshold had in the sample itself, by step.
  Id recorded_roots(Id threshold) { return recorded(forms_.thresholds.at(threshold).root, threshold); }

 private:
  using Lift = std::function<Id(Id)>;

  std::vector<LoopId> counted_loops(Id threshold) const;
  Id step_number(const std::vector<LoopId>& loops);
  Id recorded(Id value, Id threshold);
  Candidate candidate(Id threshold, const Lift& lift);
  Id noise_chance(const Threshold& t, const Lift& lift, Id& pull, Id& counts);
  Id draw_chance(const Threshold& t, Id& pull);
  Candidate pick_in(LoopId region);
  void offer(Candidate& kept, const Candidate& offered, LoopId region);

  Sketch& s_;
  const Forms& forms_;
  const Uses& uses_;
  Line* line_;
  LoopId scope_;
  std::vector<Id> thresholds_;
  std::map<Id, int> first_rank_, first_number_;  // by threshold, and by source
  std::map<std::pair<Id, Id>, Id> records_;
  double count_ = 0;
  bool pulls_are_roots_ = true;
};

}  // namespace montegrad::passes::jumps
