// Where a value can be exactly 0, which is where roots and logs are singular.
#pragma once

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// What the form of an expression shows. Each is also true of those before it.
enum class Zeros : std::uint8_t {
  never,      // it is positive
  at_minima,  // it is never negative
  still,      // no parameter can take it through 0
  any,
};

std::vector<Zeros> find_zeros(const Graph& graph, const Flags& moved);

/// The max of which a sqrt, pow or log takes a constant multiple, as in sqrt(max(v, 0) * dt), or `none`.
Id clamp_under(const Graph& graph, Id root);

/// The differentiated square roots, in a sample, of a multiple of a clamp or of a loop's state.
Flags find_roots_of_clamps(const Graph& graph);

/// The parametric logs whose -inf would become a finite value, and their infinite slope a gradient of 0.
Flags find_hidden_logs(const Graph& graph, const Flags& parametric);

/// Whether it takes -inf to a finite value.
inline bool absorbs_infinity(const Node& node) {
  return node.op == Op::exp || node.op == Op::sigmoid || node.op == Op::softplus;
}

}  // namespace montegrad::passes
