// The memory that docs/performance.md promises. Each case runs in a new process, which reads its own peak.
#include <sys/resource.h>

#include <fstream>

#include "tests/support/support.hpp"
#include "training.hpp"

namespace {

constexpr double mebibyte = 1 << 20;

double peak_bytes() {
  std::ifstream status("/proc/self/status");  // getrusage would count the parent
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return std::stod(word) * 1024;
}

void expect_peak_under(double bytes, const std::function<void()>& work) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto measured = [&] {
    work();
    std::cerr << peak_bytes() / mebibyte << " MiB, for " << bytes / mebibyte << '\n';
    std::_Exit(testing::Test::HasFailure() || peak_bytes() > bytes ? 1 : 0);
  };
  EXPECT_EXIT(measured(), testing::ExitedWithCode(0), "");
}

void expect_frugal_training(double data, double parameters, std::uint64_t samples,
                            const std::function<bench::Workload()>& make) {
  expect_peak_under(64 * mebibyte + 12 * data + 48 * parameters, [&] {
    const mg::Program program = mg::compile(make().model, {.device = mg::Device::cpu});
    EXPECT_TRUE(std::isfinite(mg::maximize(program, {.steps = 3, .samples = samples}).values.back().mean));
  });
}

bench::Workload table(int size) {
  const mg::Param v("v", std::vector<double>(size, 0.5));
  return {.params = {v},
          .model = [=] { mg::add_cost(square(v[mg::sample(mg::UniformInt(size))] + mg::standard_normal())); }};
}

TEST(PeakMemory, OfTrainingOnMuchData) {
  expect_frugal_training(20.4e6, 100, 8, [] { return bench::regression(bench::Link::logistic, 400'000, 50); });
}

TEST(PeakMemory, OfTrainingAnAutoencoder) {
  expect_frugal_training(4096 * 784, 652'824, 128, [] { return bench::autoencoder(4096, 784, 400, 20); });
}

TEST(PeakMemory, OfTrainingTenMillionParameters) {
  expect_frugal_training(16 * 2500, 10.13e6, 16, [] { return bench::autoencoder(16, 2500, 2000, 20); });
}

TEST(PeakMemory, OfTrainingAMillionLatents) {
  expect_frugal_training(4e6, 2e6, 1, [] { return bench::hierarchy(1'000'000, 2'000'000); });
}

TEST(PeakMemory, OfTrainingAMillionLatentsWithManySamples) {
  expect_frugal_training(4e6, 2e6, 16, [] { return bench::hierarchy(1'000'000, 2'000'000); });
}

TEST(PeakMemory, OfAnEstimateWithAMillionParameters) {
  expect_peak_under(512 * mebibyte, [] {
    const mg::Program program = mg::compile(table(1'000'000).model, {.device = mg::Device::cpu});
    for (const std::uint64_t samples : {64, 1 << 22}) {
      const mg::Statistic value = program.estimate({.samples = samples}).value();
      EXPECT_NEAR(value.mean, 1.25, 5 * value.std_error);
    }
  });
}

TEST(PeakMemory, OfAnEstimateWithAMillionWeights) {
  expect_peak_under(512 * mebibyte, [] {
    const mg::Program program = mg::compile(bench::autoencoder(16, 1000, 480, 20).model, {.device = mg::Device::cpu});
    for (const std::uint64_t samples : {64, 4096}) EXPECT_LT(program.estimate({.samples = samples}).value().mean, 0);
  });
}

TEST(PeakMemory, PastWhatThereIsGivesAnErrorAndLosesNothing) {
  expect_peak_under(HUGE_VAL, [] {
    const bench::Workload workload = table(16'000'000);
    const mg::Program program = mg::compile(workload.model, {.device = mg::Device::cpu});
    rlimit limit{700 << 20, RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    support::expect_error([&] { program.estimate({.samples = 1000, .threads = 1}); }, {"memory"});
    limit.rlim_cur = RLIM_INFINITY;
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    EXPECT_GT(program.estimate({.samples = 8, .threads = 1}).value().mean, 0);
  });
}

}  // namespace
