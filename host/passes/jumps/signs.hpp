#pragma once

#include <vector>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes::jumps {

/// The signs that a value may have.
struct Sign {
  bool negative = false, zero = false, positive = false;

  static constexpr Sign any() { return {true, true, true}; }
  static constexpr Sign of(double x) { return {x < 0, x == 0, x > 0}; }
  bool is_mixed() const { return negative && positive; }
  bool is_positive() const { return !negative && !zero; }
  Sign size() const { return {false, zero, negative || positive}; }

  Sign operator-() const { return {positive, zero, negative}; }
  Sign operator|(Sign b) const { return {negative || b.negative, zero || b.zero, positive || b.positive}; }
  Sign operator&(Sign b) const { return {negative && b.negative, zero && b.zero, positive && b.positive}; }
  Sign operator+(Sign b) const {
    const Sign either = *this | b;
    return {either.negative, (zero && b.zero) || either.is_mixed(), either.positive};
  }
  Sign operator*(Sign b) const {
    return {(negative && b.positive) || (positive && b.negative), zero || b.zero,
            (positive && b.positive) || (negative && b.negative)};
  }
  bool operator==(const Sign&) const = default;
};

/// From the signs of its operands. It takes checks to hold, and ignores underflow.
Sign sign_of(const Graph& graph, Id id, const std::vector<Sign>& known);

}  // namespace montegrad::passes::jumps
