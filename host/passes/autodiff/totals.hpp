#pragma once

#include <map>
#include <tuple>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

/// Means over a batch's samples, as arrays in the graph being built. Samples add to one; the batch stage reads it.
class Totals {
 public:
  /// Names one such array. `id` is its number within its kind.
  struct Key {
    enum class Kind : std::uint8_t { value, adjoint, tally };
    Kind kind = Kind::value;
    int objective = 0;
    int id = 0;

    auto operator<=>(const Key&) const = default;
  };

  explicit Totals(Builder& out) : out_(out) {}

  /// Adds to the whole array. What is the same in every sample is kept out of the kernel.
  void add(const Key& key, Id values);
  /// Adds to an array of `length` elements, from element `offset` on.
  void add_at(const Key& key, int length, Id offset, Id values);
  /// Adds a value that is the same in every sample, outside all loops.
  void add_known(const Key& key, Id values);
  /// `none` if nothing was added.
  Id mean(const Key& key);

 private:
  int slot(const Key& key, int length, Id factor);

  struct Parts {
    Id known = none;
    std::map<std::pair<int, Id>, int> slots;  // by length, and the factor that their total is multiplied by
  };
  Builder& out_;
  std::map<Key, Parts> parts_;
};

}  // namespace montegrad::passes
