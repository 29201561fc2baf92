#pragma once

#include <cstdint>
#include <unordered_map>

#include "montegrad/detail/handle.hpp"

namespace montegrad::trace {

/// While it lives, watches the variables that are older than it. A body that reads one and then assigns it, as in
/// `total += x`, means to carry it from step to step, which a body that is traced once cannot do.
class VariableWatch {
 public:
  VariableWatch();
  VariableWatch(const VariableWatch&) = delete;
  VariableWatch& operator=(const VariableWatch&) = delete;
  ~VariableWatch();

  /// For the loop's own state.
  void allow(const detail::Handle* variable) { was_read_first_[variable] = false; }
  bool saw_an_update() const { return saw_an_update_; }

 private:
  friend detail::Variable;
  std::uint64_t serial_;
  VariableWatch* outer_;
  std::unordered_map<const detail::Handle*, bool> was_read_first_;
  bool saw_an_update_ = false;
};

}  // namespace montegrad::trace
