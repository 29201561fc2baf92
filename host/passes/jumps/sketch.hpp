#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "host/ir/limits.hpp"
#include "host/passes/jumps/jumps.hpp"
#include "host/passes/jumps/signs.hpp"

namespace montegrad::passes::jumps {

/// Thrown where a jump can have no boundary term.
struct Unsolved {
  std::string reason;
};

/// Calls `make` on `root` and all that it needs, operands first. It does not recurse, since unrolled paths are long.
template <class Done, class Needs, class Make>
void work_up(int root, Done is_done, Needs needs, Make make) {
  for (std::vector<int> stack{root}; !stack.empty();) {
    const int key = stack.back();
    const std::size_t size = stack.size();
    if (!is_done(key)) {
      for (const int needed : needs(key)) {
        if (!is_done(needed)) stack.push_back(needed);
      }
      if (stack.size() > 8 * std::size_t{ir::limits::derived_operations})
        throw std::logic_error("montegrad made a cycle");
      if (stack.size() > size) continue;
      make(key);
    }
    stack.pop_back();
  }
}

/// A model that nodes can be added to in any order, even inside loops that have finished. What ends up unused costs
/// nothing, so an attempt that fails needs no undoing.
class Sketch : public Builder {
 public:
  explicit Sketch(const Graph& model);

  /// A graph in which the model's own nodes read `replacements[x]` for x.
  Graph in_order(const std::map<Id, Id>& replacements) const;

  bool is_original(Id id) const { return id < originals_; }
  /// Whether it is noise, or made of noise, that the model reads again in a replay. It cannot then be moved alone.
  bool is_replayed(Id source) const;
  /// Whether continuous noise moves it.
  bool has_spread(Id id) { return learn(), spread_[id] != 0; }
  bool is_parametric(Id id) { return learn(), parametric_[id] != 0; }
  Sign sign(Id id) { return learn(), signs_[id]; }

  const ir::Loop& loop(LoopId id) const { return graph().loops[id]; }
  LoopId region(Id id) const { return (*this)[id].region; }
  /// From `inner` outwards, without `outer`.
  std::vector<LoopId> loops_between(LoopId outer, LoopId inner) const;

  /// Runs `make` with `region` as the current loop.
  template <class Make>
  Id inside(LoopId region, Make make) {
    reopen(region);
    return make();
  }
  LoopId add_loop(LoopId parent, int count);
  Id carry_in(LoopId loop, Id first);
  /// Another carried value, which starts the same and has the same spread and parameters.
  Id carry_like(Id carried);
  using Builder::set_first;
  using Builder::set_running;
  /// The sum of `term` over the loops between it and `outer`.
  Id total(Id term, LoopId inner, LoopId outer);

  Id call(Op op, Id x) { return make(op, {x}); }
  Id less(Id a, Id b) { return make(Op::less, {a, b}); }
  Id both(Id a, Id b) { return make(Op::both, {a, b}); }
  Id either(Id a, Id b) { return make(Op::either, {a, b}); }
  Id invert(Id a) { return make(Op::invert, {a}); }
  /// root < pivot, as a node that the model cannot have already.
  Id crossing(Id root, Id pivot);
  /// a / b, by a product where that is cheaper.
  Id quotient(Id a, Id b) {
    return (*this)[b].is_fixed() && !(*this)[a].is_fixed() ? mul(a, div(constant(1), b)) : div(a, b);
  }
  Id infinity(double sign = 1);

  /// What a mark stands for in exact arithmetic. Anything else, and a mark that changes a derivative, is itself.
  Id unmarked(Id id);
  bool is_same_index(Id a, Id b);
  /// Element `index` of a vector, with the load moved one operation up if it can be.
  Id element(Id vector, Id index);
  /// The place in its array of a load's first element.
  Id position(Id load);

  /// Whether `root` reads a node that `is_sought`. It looks at no node before `from`.
  bool reads(Id root, Id from, const std::function<bool(Id)>& is_sought) const;
  /// `root`, with `swap(x)` in the place of each x for which that is not `none`. It looks at no node before `from`, and
  /// throws Unsolved if a loop or a draw would have to change.
  Id substitute(Id root, Id from, const std::function<Id(Id)>& swap);

  /// How many nodes' responses to a pivot have been worked out, in all the attempts so far.
  std::int64_t effort = 0;
  TermRules rules;

 private:
  void learn();
  bool learn_of(Id id);

  Id originals_;
  LoopId original_loops_;
  Flags spread_, parametric_;
  std::vector<Sign> signs_;
};

}  // namespace montegrad::passes::jumps
