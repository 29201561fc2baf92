#include "host/engine/batch_sums.hpp"

#include "tests/support/support.hpp"

namespace {

TEST(BatchSums, TwoToTheFortySamplesNeedFewRowsAndLoseNothing) {
  auto partition = mg::engine::Partition::of((std::uint64_t{1} << 40) - 5, mg::Sampling::independent, 1);
  partition.grain = {1 << 24, 1 << 24, 1 << 24};
  mg::engine::BatchSums sums;
  sums.reset(partition, 1);
  int most_rows = 0;
  for (std::uint64_t segment = 0; segment < 1 << 16; ++segment) {
    const mg::kernels::Slice slice = partition.slice(0, segment << 24, 1, 1 << 24);
    sums.add(slice, std::vector{0.1 * static_cast<double>(slice.end - slice.begin)});
    int rows = 0;
    if (segment % 255 == 0) sums.for_each([&](auto, auto) { ++rows; });
    most_rows = std::max(most_rows, rows);
  }
  EXPECT_LE(most_rows, 256 + 8);
  for (int batch = 0; const double total : sums.finish(partition.samples))
    EXPECT_NEAR(total / static_cast<double>(partition.samples_in(batch++)), 0.1, 1e-15);
}

}  // namespace
