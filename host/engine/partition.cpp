#include "host/engine/partition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "host/ir/limits.hpp"
#include "montegrad/error.hpp"

namespace montegrad::engine {

Partition Partition::of(std::uint64_t samples, Sampling sampling, std::int64_t columns) {
  if (samples == 0 || samples > ir::limits::samples) {
    throw Error(fmt::format("samples is {}; it must be from 1 to 2^62. Set it in the options.",
                            static_cast<std::int64_t>(samples)));
  }
  // About as many batches as samples in each, which keeps the work per batch small beside the sampling. Sobol points
  // gain from long batches, and wide rows must fit in memory.
  constexpr std::int64_t max_totals = 1 << 22;
  constexpr int smallest_bits = 3;
  constexpr int warp_bits = 5;
  const auto most = static_cast<std::uint64_t>(std::clamp<std::int64_t>(max_totals / std::max<std::int64_t>(columns, 1),
                                                                        columns > max_totals ? 8 : 16,
                                                                        sampling == Sampling::sobol ? 32 : 256));
  const int sample_bits = static_cast<int>(std::bit_width(samples - 1));
  const int most_bits = static_cast<int>(std::bit_width(most)) - 1;
  // A short run fills a warp with each batch as soon as that leaves about 8 of them.
  const int short_run_bits =
      sampling == Sampling::sobol ? smallest_bits : std::clamp(sample_bits - 3, smallest_bits, warp_bits);
  Partition p{{samples, std::max({short_run_bits, (sample_bits + 1) / 2, sample_bits - most_bits})}};
  // An incomplete set of Sobol points is so much worse than the others that it would set the error alone.
  if (sampling == Sampling::sobol) p.samples = p.batches() * p.batch();
  p.samples_are_independent = sampling != Sampling::sobol;
  return p;
}

kernels::Slice Partition::slice(std::uint64_t seed, std::uint64_t begin, std::uint64_t length,
                                std::uint64_t segment) const {
  const std::uint64_t most = std::min<std::uint64_t>(grain.most_segments, kernels::max_slice_samples / segment);
  // A run's last segment may be short.
  const std::uint64_t segments = (length >= samples - begin ? length + segment - 1 : length) / segment;
  return {.seed = seed,
          .begin = begin,
          .end = std::min(begin + std::clamp<std::uint64_t>(segments, 1, most) * segment, samples),
          .segment = segment,
          .leaf = grain.leaf,
          .group = group(),
          .batch_bits = batch_bits,
          .cost_columns = cost_columns()};
}

Partition Partition::as_summed() const {
  Partition summed = *this;
  if (is_pooled) summed.batch_bits = std::max(batch_bits, static_cast<int>(std::bit_width(samples - 1)));
  return summed;
}

Partition::Bounds Partition::share(int index, int count) const {
  constexpr int segments_each = 16;  // or more, so that shares differ by little
  const std::uint64_t segment = count == 1 ? grain.longest_segment
                                           : std::clamp(std::bit_floor(samples / count / segments_each),
                                                        grain.shortest_segment, grain.longest_segment);
  const std::uint64_t segments = (samples + segment - 1) / segment;
  const auto start_of = [&](std::uint64_t part) {
    return std::min((part * (segments / count) + std::min(part, segments % count)) * segment, samples);
  };
  return {start_of(index), start_of(index + 1), segment};
}

}  // namespace montegrad::engine
