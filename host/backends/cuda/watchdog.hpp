#pragma once

#include <cstdint>

#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/ir/work.hpp"

namespace montegrad::cuda {

/// Throws if one sample, which no launch can be shorter than, would take too long for a watchdog.
void require_short_sample(double seconds);

/// How many samples one launch may take on a card with a watchdog. It aims at a tenth of a second, where the
/// shortest watchdog allows two. It starts from the model's worst case, and then follows the launches' own times.
class Pace {
 public:
  /// Throws if a single sample would take too long.
  Pace(const Card& card, const ir::Work& work, bool is_double);

  std::uint64_t samples_per_launch() const { return static_cast<std::uint64_t>(samples_); }
  void observe(std::uint64_t samples, double seconds);

 private:
  double fewest_, most_, samples_;
};

}  // namespace montegrad::cuda
