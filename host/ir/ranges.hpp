#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/ir/graph.hpp"

namespace montegrad::ir {

/// Inclusive. The default is empty.
struct Range {
  std::int64_t low = 1;
  std::int64_t high = 0;

  bool empty() const { return low > high; }
  bool operator==(const Range&) const = default;
};

/// Bounds on every Int of a graph, which hold even in unselected arms and after a failed check.
std::vector<Range> find_ranges(const Graph& graph);

/// The value of a condition, if it compares two Ints whose ranges decide it.
std::optional<bool> decided(const Node& condition, const std::vector<Range>& range);

}  // namespace montegrad::ir
