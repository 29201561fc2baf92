// Which loops have steps that can run side by side.
#pragma once

#include "host/ir/schedule.hpp"

namespace montegrad::arrays {

/// A carried value that is only ever added to, here and in inner loops, is never read until its loop has ended. So it
/// can be one total in double, to which steps add in any grouping. A loop that carries nothing else is a map.
struct Sums {
  explicit Sums(const ir::Schedule& schedule);

  /// Of a node that continues such a sum, which operand the sum is; otherwise `none`. A carried value's is 0.
  std::vector<int> link;
  /// Of the carried value that starts one: add, max, or constant if nothing ever changes it.
  std::vector<ir::Op> fold;
  /// The products that go straight into a sum, and so are never stored.
  ir::Flags is_absorbed;
  std::vector<int> uses;
  /// By loop. No map is inside another.
  ir::Flags is_map;
};

/// A rough count of what one sample, or batch, of a stage takes. A loop that can end early counts for a few steps.
struct Demand {
  double work = 0;              // see ir::Work
  double rereading = 0;         // its part in loops and matrix products
  double outers = 0;            // its part in the gradients of matrices
  double instructions = 0;      // that are started, if maps take all their steps at once
  double node_runs = 0;         // the same, if they take one at a time
  double copied = 0;            // the elements that loops then copy into their state
  double elements = 0;          // of arrays and tape, outside maps
  double elements_in_maps = 0;  // the same, for one step of each
  double tape = 0;              // its part in those two
  double bytes = 0;             // of those two
  bool uses_groups = false, uses_pairs = false;
  bool has_recurrence = false;  // a long loop that is not a map, nor in one
  bool fits_as_arrays = true;

  /// That must run together.
  int fewest_samples(int group) const { return uses_groups ? group : uses_pairs ? 2 : 1; }
};
Demand demand_of(const ir::Schedule& schedule, const Sums& sums, ir::Stage stage);

}  // namespace montegrad::arrays
