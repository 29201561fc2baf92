#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "montegrad/inputs.hpp"

namespace montegrad::detail {

/// What the copies of a Param or Data share.
struct InputState {
  /// Never changed once made, so a run can hold one while another thread sets the input. A new pointer means new
  /// values.
  using Snapshot = std::shared_ptr<const std::vector<double>>;

  Snapshot snapshot() const;
  /// Throws unless `store` would accept these values.
  void validate(const std::vector<double>& values, Place where) const;
  bool is_inside_bounds(double x) const;
  void store(Snapshot values);
  /// "w", "w[3]" or "w[1][2]"
  std::string element_name(std::size_t element) const;

  std::uint64_t serial = 0;  // the order of creation
  std::string name;
  Place place;
  Bounds bounds;
  bool is_param = false;
  bool is_hidden = false;  // the library made it, and gives it a value in each run
  int rank = 0;
  int rows = 1;
  int size = 1;

 private:
  mutable std::mutex mutex_;
  Snapshot values_;
};

/// It holds ones.
std::shared_ptr<InputState> make_hidden_input(std::string name, Place place, int size, bool is_param);

}  // namespace montegrad::detail
