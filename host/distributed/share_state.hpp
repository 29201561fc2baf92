#pragma once

#include <string>
#include <vector>

#include "host/composite/run.hpp"

namespace montegrad::detail {

/// A share of one pass over the samples.
struct PassShare {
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
};

struct ShareState {
  std::vector<PassShare> passes;
  /// The run's options, and the values that its inputs had. A share from another process has none.
  std::optional<composite::Run::Settled> local;
};

}  // namespace montegrad::detail
