// Finding the line behind a bad result, by running samples again in the interpreter. A good run pays nothing.
#pragma once

#include <optional>
#include <string>

#include "host/engine/hoisted.hpp"

namespace montegrad::engine {

struct Replay {
  const ir::Graph& model;  // before differentiation
  const Snapshots& inputs;
  kernels::Slice slice;
  kernels::u64 sample = 0;
  int check = ir::none;  // one that failed on a NaN or an infinity
};

/// With the inputs set and nothing run. It has two lanes, since a sample may have an antithetic partner.
Interpreter start_replay(const ir::Schedule& s, const Replay& replay);

struct Blame {
  Place place;
  std::string text;  // such as "log(-0.5) is NaN"
};

/// The operation that made the sample's cost a NaN or an infinity. One in an unselected arm is never blamed.
std::optional<Blame> blame_cost(const Replay& replay);
/// The same for the value that its check shows.
std::optional<Blame> blame_check(const Replay& replay);
/// The same for its gradient.
std::optional<Blame> blame_gradient(const Replay& replay, const ir::Schedule& differentiated);

/// Whether the next function could find one.
bool has_root_to_watch(const ir::Graph& model);
/// A differentiated square root that, in the slice's first samples, falls below a hundredth of its largest value.
std::optional<Place> find_root_that_reaches_zero(const Replay& replay);

/// For messages.
std::string show(double x);

}  // namespace montegrad::engine
