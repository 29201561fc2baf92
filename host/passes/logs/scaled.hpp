#pragma once

#include <unordered_map>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// A value as exp(log) * rest. What could underflow is in `log`, and what could be 0 or negative is in `rest`.
struct Scaled {
  Id log = none;         // none if nothing is known, and `rest` is the value itself
  Id rest = none;        // none for 1
  bool is_held = false;  // made from a draw that is clamped inside its support
};

/// Finds that form for the nodes of a graph that is being built.
class ScaledForms {
 public:
  explicit ScaledForms(Builder& out) : out_(out) {}

  /// Whether a form can pass from operand `k` to the node.
  static bool passes_through(const Node& node, std::size_t k);

  void declare(Id x, const Scaled& form) { known_[x] = form; }
  Scaled of(Id x);
  /// With neither part `none`, and each as long as x.
  Scaled in_full(Id x);
  Id log_of(Id x);

 private:
  Scaled derive(Id x);
  Scaled of_product(const Node& n);
  Scaled of_sum(const Node& n);
  Scaled of_row_sum(const Node& n);
  Scaled of_parts(const Node& n);
  Id log_erfc(Id erfc);
  /// What to take out of a sum, so that its largest term is about 1. It has no derivative.
  Id size_of(const Scaled& term);
  Id shrunk(const Scaled& term, Id shift);
  Id call(Op op, Id x) { return out_.make(op, {x}); }
  Id is_below(Id x, double bound) { return out_.make(Op::less, {x, out_.constant(bound)}); }
  bool is_single() const { return out_.symbols().precision == Precision::float32; }

  Builder& out_;
  std::unordered_map<Id, Scaled> known_;
  int depth_ = 0;
};

}  // namespace montegrad::passes
