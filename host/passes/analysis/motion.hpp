#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Builds, beside a value, 1 where a parameter moves it in the sample at hand and 0 where its derivative is 0. The rate
/// `n * r` is still where the count n is 0. When in doubt it says 1.
class Motion {
 public:
  /// `now` maps the graph to its copy in `out`.
  Motion(const Graph& graph, const Flags& parametric, Builder& out, const std::vector<Id>& now);

  /// For each element, or one for all.
  Id of(Id id) const { return motion_[id]; }
  /// Call it for a parametric node once that has been copied, after its operands.
  void follow(Id id);
  /// The same for a carried value, at the start and the end of its loop's body.
  void carry(Id carried);
  void set_next(Id carried);

 private:
  Id find(const Node& node, Id result);
  Id through_array(const Node& node);
  Id through_product(const Node& node);
  Id in_full(Id id) { return out_.expand(motion_[id], in_[id].length); }
  Id either(Id a, Id b);
  Id both(Id a, Id b);
  Id where(Op comparison, Id a, Id b) { return out_.select(out_.make(comparison, {a, b}), one_, zero_); }
  Id nonzero(Id x) { return out_.select(out_.make(Op::equal, {x, zero_}), zero_, one_); }

  const Graph& in_;
  const Flags& parametric_;
  Builder& out_;
  const std::vector<Id>& now_;
  Id zero_, one_;
  std::vector<Id> motion_;
};

}  // namespace montegrad::passes
