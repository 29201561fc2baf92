#pragma once

#include <cstdint>

#include "host/backends/backend.hpp"
#include "host/statistics/batches.hpp"
#include "montegrad/options.hpp"

namespace montegrad::engine {

/// How a run's samples are cut up, by index alone: into batches, each of which is a fixed binary tree of segments.
struct Partition : statistics::Batches {
  /// `columns` is the most numbers that are kept for one batch. The grain is yet to be set.
  static Partition of(std::uint64_t samples, Sampling sampling, std::int64_t columns);

  int group() const { return static_cast<int>(std::min<std::uint64_t>(batch(), kernels::max_group)); }
  /// The whole segments from `begin` on that fit in `length` samples and in one call of a back end; at least one.
  kernels::Slice slice(std::uint64_t seed, std::uint64_t begin, std::uint64_t length, std::uint64_t segment) const;

  /// Part `index` of `count`, and the length of the segments that it is made of.
  struct Bounds {
    std::uint64_t begin = 0, end = 0, segment = 0;
  };
  Bounds share(int index, int count) const;

  /// As its rows are summed: with one batch, if they are pooled.
  Partition as_summed() const;
  int cost_columns() const { return is_pooled ? batches() : 0; }

  backend::Grain grain;
  /// The batches share one row of totals, and only their costs are kept apart.
  bool is_pooled = false;
};

}  // namespace montegrad::engine
