#include "host/engine/batch_sums.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

namespace montegrad::engine {

void BatchSums::reset(const Partition& partition, int width, bool may_stop) {
  partition_ = partition;
  width_ = width;
  top_level_ = level_of(partition.batch());
  finished_.clear();
  waiting_.clear();
  short_ = {.level = may_stop && partition.samples_are_independent ? 0 : top_level_};
}

int BatchSums::level_of(std::uint64_t segment) const {
  return std::countr_zero(segment / partition_.grain.shortest_segment);
}

std::span<double> BatchSums::own_rows() {
  storage_.resize(partition_.batches() * width_);
  rows_ = storage_;
  return storage_;
}

void BatchSums::add(const kernels::Slice& slice, std::span<const double> totals) {
  const int level = level_of(slice.segment);
  const std::uint64_t first = slice.begin / slice.segment;
  const int count = segment_count(slice);
  if (level == top_level_) {
    short_.level = top_level_;
    finished_.resize(finished_.size() + count);
    std::iota(finished_.end() - count, finished_.end(), first);
    if (count == partition_.batches()) {
      rows_ = totals;
    } else {
      std::ranges::copy(totals, own_rows().subspan(first * width_).begin());
    }
    return;
  }
  for (int k = 0; k < count; ++k) {
    const std::span<const double> row = totals.subspan(k * width_, width_);
    add(Segment{first + k, level}, row);
    if (short_.level < top_level_ && short_.segments == (first + k) << level) keep_short(level, row);
  }
}

void BatchSums::keep_short(int level, std::span<const double> row) {
  constexpr std::size_t most_totals = 1 << 23;
  const std::size_t most = std::bit_floor<std::size_t>(
      std::clamp<std::size_t>(std::min<std::size_t>(partition_.batches(), most_totals / (width_ + 1)), 2, 64));
  const auto at = [&](std::size_t index) { return std::span(short_.rows).subspan(index * width_, width_); };
  for (; short_.level < level || short_.segments >> short_.level == most; ++short_.level) {
    const std::size_t pairs = short_.segments >> short_.level >> 1;
    for (std::size_t k = 0; k < pairs; ++k)
      std::ranges::transform(at(2 * k), at(2 * k + 1), at(k).begin(), std::plus());
    short_.rows.resize(pairs * width_);
  }
  const std::size_t last = short_.segments >> short_.level;
  short_.segments += std::uint64_t{1} << level;
  short_.rows.resize((last + 1) * width_);
  std::ranges::transform(at(last), row, at(last).begin(), std::plus());
}

void BatchSums::add(Segment segment, std::span<const double> row) {
  std::vector<double> sum(row.begin(), row.end());
  for (; segment.level < top_level_; segment = {segment.index / 2, segment.level + 1}) {
    const Segment sibling{segment.index ^ 1U, segment.level};
    if ((sibling.index << sibling.level) * partition_.grain.shortest_segment >= partition_.samples) continue;
    const auto other = waiting_.extract(sibling);
    if (other.empty()) {
      waiting_[segment] = std::move(sum);
      return;
    }
    std::ranges::transform(sum, other.mapped(), sum.begin(), std::plus());
  }
  std::ranges::copy(sum, own_rows().data() + segment.index * width_);
  finished_.push_back(segment.index);
}

std::span<const double> BatchSums::finish(std::uint64_t samples) {
  if (std::exchange(partition_.samples, samples) != samples && short_.level < top_level_) {
    partition_.batch_bits -= top_level_ - short_.level;
    std::ranges::copy(short_.rows, own_rows().begin());
    waiting_.clear();
  }
  for (const auto& [segment, row] : std::exchange(waiting_, {})) add(segment, row);
  return rows_.first(partition_.batches() * width_);
}

}  // namespace montegrad::engine
