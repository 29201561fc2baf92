#pragma once

#include <map>
#include <span>
#include <vector>

#include "host/engine/partition.hpp"

namespace montegrad::engine {

/// Joins segments' totals into batches' by a fixed tree, so the result is the same in whatever order, and on whichever
/// machines, the segments were summed. It holds one row for each batch, and a few for unfinished segments.
class BatchSums {
 public:
  /// A node of the tree. It covers the shortest segments from `index << level` to `((index + 1) << level) - 1`.
  struct Segment {
    std::uint64_t index = 0;
    int level = 0;

    auto operator<=>(const Segment&) const = default;
  };

  /// Empties it, and keeps its memory. `may_stop` says whether the run can end before its last sample.
  void reset(const Partition& partition, int width, bool may_stop = true);

  /// If the slice is the whole run and its segments are the batches, `totals` is not copied, and must stay valid.
  void add(const kernels::Slice& slice, std::span<const double> totals);
  void add(Segment segment, std::span<const double> row);

  /// Calls `visit(segment, row)` on all that it holds.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::uint64_t batch : finished_)
      visit(Segment{batch, top_level_}, rows_.subspan(batch * width_, width_));
    for (const auto& [segment, row] : waiting_) visit(segment, std::span(row));
  }

  /// Ends the run after `samples`, all of which have been added, and returns each batch's row.
  std::span<const double> finish(std::uint64_t samples);
  const Partition& partition() const { return partition_; }

 private:
  /// A long run that is stopped may not have finished two batches, so its start is also kept in shorter ones.
  struct ShortBatches {
    std::vector<double> rows;
    std::uint64_t segments = 0;
    int level = 0;
  };
  void keep_short(int level, std::span<const double> row);
  std::span<double> own_rows();
  int level_of(std::uint64_t segment) const;

  Partition partition_;
  std::size_t width_ = 0;
  int top_level_ = 0;
  std::vector<double> storage_;
  std::span<const double> rows_;  // of the batches
  std::vector<std::uint64_t> finished_;
  std::map<Segment, std::vector<double>> waiting_;
  ShortBatches short_;
};

}  // namespace montegrad::engine
