#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "host/trace/input_state.hpp"

namespace montegrad::detail {

/// What the copies of a MovingAverage share.
class AverageState {
 public:
  explicit AverageState(double decay) : decay_(decay) {}

  /// The averages to run with. Throws if they belong to a model with another number of them.
  InputState::Snapshot read(std::size_t entries);
  /// Takes in one run's mean credit and mean count. Says whether the run before it had the same seed.
  bool update(std::span<const double> credit, std::span<const double> count, std::uint64_t seed);
  std::vector<double> values();
  void reset() { restore({}); }

  /// They decay, and are empty before the first run.
  struct Sums {
    std::vector<double> credit, count;
  };
  Sums sums();
  void restore(Sums sums);

 private:
  std::vector<double> ratios() const;

  double decay_;
  std::mutex mutex_;
  std::vector<double> credit_, count_;  // decayed sums
  std::optional<std::uint64_t> last_seed_;
};

}  // namespace montegrad::detail
