// Writes a comparison as a Boolean combination of thresholds `pivot > root`, where no root depends on its pivot.
#pragma once

#include <set>

#include "host/passes/jumps/pivot.hpp"

namespace montegrad::passes::jumps {

struct Threshold {
  Pivot pivot;
  Id root = none;
  /// A rounding has a threshold at every integer, and this is the nearest. It stays so between these two roots.
  Id cell_start = none, cell_end = none;
  bool is_tangent = false;  // it may meet another root, where its slope has no bound
};

/// What the jumps of a model have been rewritten as.
struct Forms {
  std::map<Id, Threshold> thresholds;  // by the node that says whether it is crossed
  std::map<Id, Id> of;                 // a node's equal, which is written with thresholds
  std::set<LoopId> run_to_end;         // loops whose later steps have thresholds, even in a sample that has left
  std::set<Id> checks;                 // the marks that fail where a form does not hold
  std::set<Id> preconditions;          // marks whose condition needs only the inputs, and is checked once a run
  std::set<Id> doubts;                 // those of them that a model with a derivative might fail
};

class Solver {
 public:
  /// `jumps` are all that will be solved. With `line`, that is the only pivot. `has_other_noise` says that the jumps
  /// also read noise that is not on it.
  Solver(Sketch& sketch, const std::vector<Id>& jumps, Forms& forms, Responses* line, bool has_other_noise);

  /// Adds the form of a comparison, rounding or search to `forms`, or throws Unsolved.
  void solve(Id jump);
  /// The last value that the line did not move as it must.
  Id obstacle() const { return obstacle_; }

 private:
  struct Question {
    Id x, level;
    enum class Asks : std::uint8_t { above, at_least, floor } asks = Asks::above;

    Question of(Id other_x, Id other_level) const { return {other_x, other_level, asks}; }
    /// The opposite of this, with the sides exchanged.
    Question reversed() const { return {level, x, asks == Asks::above ? Asks::at_least : Asks::above}; }
    auto operator<=>(const Question&) const = default;
  };
  /// An answer that a loop carries.
  struct Carried {
    Question key;  // its x is the carried value, which is sound for as long as this is among the answers
    bool has_first = false;
  };
  /// A pivot that is being tried.
  struct Attempt {
    Responses& responses;
    Id* only_threshold = nullptr;  // if set, there must be one, and it is noted here
    bool is_tangent = false;
    int peeled = 0;
    LoopId to_end = none;  // a loop that may be run to its end
  };

  // thresholds.cpp: which pivot, and in which loop
  Id ask(Question q);
  Id answer(Question q);
  Id plainly(Question q);
  Id of_atom(Question q);
  std::vector<Pivot> pivots_of(Question q, LoopId& with_state);
  Id in_loop(Question q, LoopId loop);
  Id past_the_end(Question q, const std::vector<Pivot>& pivots);
  Id step_of(Id carried) const;
  Id over_elements(int count, std::vector<Id> reads, Id first, const std::function<Id(Id, Id)>& step);
  enum class Check : std::uint8_t { atom, doubt, precondition, zero_level };
  Id require(Id value, Id condition, Id shown, Check check);

  // factors.cpp
  /// `none` unless both sides are 0 where a factor changes sign.
  Id by_shared_factor(Question q);
  /// Fails a run in which the level turns out to be 0 too.
  Id unless_level_is_zero(Id answer, Id factor, Id level);

  // peel.cpp: for one pivot
  Id along(Question q, Attempt a);
  Id opened(Id id, Responses& responses);
  Id cancel(Question q, Responses& responses);
  Id peel(Question q, Attempt a);
  Id peel_factor(Question q, Id factor, bool divides, Attempt a);
  Id peel_power(Question q, Id power, Attempt a);
  Id without_factor(Question q, Id factor);
  Id distribute(Question q, Attempt a);
  Id split_inside(Question q, Responses& responses);
  Id by_slope(Question q, Attempt a);
  Id round_down(Id x, Responses& responses);
  Id threshold(Id root, Attempt a);
  Id by_sign(Id x, Id if_positive, Id if_negative);
  Id is_negative(Id x);

  Sketch& s_;
  Forms& forms_;
  Responses* line_;
  bool has_other_noise_;
  std::int64_t most_effort_;  // so that a search that branches without end is given up in a fraction of a second
  Id obstacle_ = none;
  std::set<Id> levels_;        // what noisy values are compared with
  std::map<Id, Id> unmasked_;  // state that goes on after its loop has ended
  std::map<Question, Id> answers_;
  std::vector<Question> answered_;       // in order, so that what rests on an attempt that failed can be forgotten
  std::map<Question, Carried> carried_;  // by what they say of their loop's state
  int depth_ = 0, loop_depth_ = 0, factor_depth_ = 0, steps_left_ = 0, fixed_factors_ = 0;
  int zero_factors_ = 0;  // met so far, where a pivot may have no effect
};

}  // namespace montegrad::passes::jumps
