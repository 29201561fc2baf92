#include "host/statistics/controls.hpp"

#include "tests/support/support.hpp"

namespace {

using Column = std::function<double(int)>;

/// The objective's mean in each of 32 batches, less the controls.
std::vector<double> controlled(const std::vector<Column>& columns) {
  mg::statistics::BatchMeans means;
  means.columns = static_cast<int>(columns.size());
  means.lay_out({.samples = 32 << 3, .batch_bits = 3}, false);
  for (int b = 0; b < means.batches(); ++b) {
    for (int k = 0; k < means.columns; ++k) means.at(b, k) = columns[k](b);
  }
  EXPECT_TRUE(subtract_controls(means, 1, std::vector(columns.size() - 1, mg::Place::current())).empty());
  std::vector<double> left(means.batches());
  for (int b = 0; b < means.batches(); ++b) left[b] = means.at(b, 0);
  return left;
}

double wave(int b) { return std::sin(b * b); }
double ripple(int b) { return std::cos(b * b * b); }
double mixed(int b) { return 7 + 2 * wave(b) - 3 * ripple(b); }

TEST(SubtractControls, RemovesAllThatTheyExplainAtAnyScale) {
  for (const double left : controlled({mixed, [](int b) { return 1e-8 * wave(b); }, ripple}))
    EXPECT_NEAR(left, 7, 1e-9);
}

TEST(SubtractControls, IgnoresOneThatRepeatsTheOthers) {
  for (const double left : controlled({mixed, wave, ripple, [](int b) { return wave(b) + ripple(b); }}))
    EXPECT_NEAR(left, 7, 1e-9);
}

TEST(SubtractControls, FitsNoBatchOnItself) {
  const Column rare = [](int b) { return b == 5 ? 1 : 0; };
  const std::vector<double> left = controlled({[&](int b) { return mixed(b) + 10 * rare(b); }, wave, ripple, rare});
  for (int b = 0; b < 32; ++b) EXPECT_NEAR(left.at(b), b == 5 ? 17 : 7, 1e-9);
}

}  // namespace
