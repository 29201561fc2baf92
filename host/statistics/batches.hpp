#pragma once

#include <algorithm>
#include <cstdint>

namespace montegrad::statistics {

/// A run's samples, cut by index into the independent means that give standard errors. Only the last may be short.
struct Batches {
  std::uint64_t batch() const { return std::uint64_t{1} << batch_bits; }
  int batches() const { return static_cast<int>((samples + batch() - 1) / batch()); }
  std::uint64_t samples_in(int batch_number) const { return std::min(batch(), samples - batch_number * batch()); }

  std::uint64_t samples = 0;
  int batch_bits = 0;
  bool samples_are_independent = true;  // those of one set of Sobol points are not
};

}  // namespace montegrad::statistics
