#pragma once

#include <cstdint>

#include "host/backend.hpp"
#include "montegrad/options.hpp"

namespace montegrad::run {

/// How a run's samples are cut up, by index alone. Batches are the independent means that give standard errors.
/// Segments are what a back end sums at once, and a batch is a fixed binary tree over its segments.
struct Partition {
  /// `columns` is the most numbers that are kept for one batch. The grain is yet to be set.
  static Partition of(std::uint64_t samples, Sampling sampling, std::int64_t columns);

  std::uint64_t batch() const { return std::uint64_t{1} << batch_bits; }
  int batches() const { return static_cast<int>((samples + batch() - 1) / batch()); }
  std::uint64_t samples_in(int batch_number) const;
  int group() const { return static_cast<int>(std::min<std::uint64_t>(batch(), kernels::max_group)); }
  /// The whole segments from `begin` on that fit in `length` samples and in one call of a back end; at least one.
  kernels::Slice slice(std::uint64_t seed, std::uint64_t begin, std::uint64_t length, std::uint64_t segment) const;

  /// Part `index` of `count`, and the length of the segments that it is made of.
  struct Range {
    std::uint64_t begin = 0, end = 0, segment = 0;
  };
  Range share(int index, int count) const;

  std::uint64_t samples = 0;
  int batch_bits = 0;
  backend::Grain grain;
  bool segments_are_independent = true;  // those of one set of Sobol points are not
};

}  // namespace montegrad::run
