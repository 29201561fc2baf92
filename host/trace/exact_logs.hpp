#pragma once

#include <array>
#include <unordered_map>

#include "host/ir/builder.hpp"

namespace montegrad::trace {

/// The exact logs of values that were clamped inside their support, and of what is simply made from those values.
class LogTable {
 public:
  /// The log of x, of 1 - x or of 1 + x.
  enum Form : std::uint8_t { plain, one_minus, one_plus };

  explicit LogTable(ir::Builder& builder) : b_(builder) {}

  /// A log by Form, or `none` where it is not known.
  void declare(ir::Id x, const std::array<ir::Id, 3>& logs) { known_[x] = logs; }
  /// Or `none`.
  ir::Id find(ir::Id x, Form form, int depth = 0);

 private:
  ir::Id find_in_sum(const ir::Node& node, Form form, int depth);
  ir::Id find_in_parts(const ir::Node& node, int depth);

  ir::Builder& b_;
  std::unordered_map<ir::Id, std::array<ir::Id, 3>> known_;
};

}  // namespace montegrad::trace
