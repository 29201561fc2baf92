// From a graph to array programs.
#pragma once

#include "host/arrays/sums.hpp"
#include "host/arrays/writer.hpp"

namespace montegrad::arrays {

/// How a machine likes the steps of a map to be cut up. It fixes the rounding.
struct Blocking {
  Size elements = 0;          // of the longest array of one block of steps
  Size product_elements = 0;  // the same, if they have matrix products, which gain from more
  Size data = 0;     // that a block reads in place, and should find in cache when it comes back for the gradient
  Size scratch = 0;  // in all its arrays and tapes
  Size parts = 1;    // the most threads that one map can use
  bool reuses_scratch = true;
};

/// The samples of one call of the sample stage, counted from the first that it runs.
struct Tile {
  Size samples = 1;
  Size begin = 0, end = 1;  // those that count
  int group = 1;
  bool adds = false;  // to the totals, which it otherwise replaces

  auto operator<=>(const Tile&) const = default;
};

/// What reads the run stage's values in each sample: another array program, or a back end that takes them as doubles.
enum class Reader : std::uint8_t { arrays, lanes };

/// Where the batch stage leaves an output: in the call's results or, if it is just a mean, in the totals, unweighted.
struct OutputPlace {
  bool is_total = false;
  Size first = 0, length = 0;
};

/// What the run stage leaves for the others.
struct Kept {
  Buffers buffers;
  /// By node: its values, those that the Reader takes, and its tapes.
  std::map<ir::Id, View> values, for_reader, tapes;
};

/// The three stages of a schedule.
class Lowering {
 public:
  Lowering(const ir::Schedule& schedule, const Blocking& blocking, Reader reader);

  /// The part that depends on the inputs in `changed`, or else all of it.
  Program run_stage(std::optional<std::uint64_t> changed) const;
  /// Its results are the cost of each sample.
  Program sample_stage(const Tile& tile) const;
  Program batch_stage() const;

  const ir::Schedule& schedule;
  const Blocking blocking;
  const Sums sums;
  Kept kept;
  std::vector<OutputPlace> outputs;  // by their number
  Size results = 0;                  // of the batch stage

 private:
  std::vector<std::uint64_t> inputs_read_;
  std::vector<Code> run_stage_;  // for each node of its top level
};

}  // namespace montegrad::arrays
