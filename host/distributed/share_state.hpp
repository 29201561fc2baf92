#pragma once

#include <string>
#include <vector>

#include "host/engine/batch_sums.hpp"
#include "host/engine/hoisted.hpp"

namespace montegrad::detail {

struct ShareState {
  // Which run it belongs to.
  Device device = Device::cpu;
  std::string model;
  std::vector<std::string> inputs;
  std::uint64_t run_samples = 0;
  std::uint64_t seed = 0;

  // Which part of it this is, and the totals of that part as whole segments.
  int index = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::vector<engine::BatchSums::Segment> segments;
  std::vector<double> rows;

  /// The values that `inputs` are the hashes of. A share from another process has none.
  engine::Snapshots values;
  bool is_local = false;
  RunOptions options;
};

}  // namespace montegrad::detail
