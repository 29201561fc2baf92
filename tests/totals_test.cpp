// Sums: their rounding, their reproducibility, and splitting them into shares.
#include <sys/wait.h>
#include <unistd.h>

#include "host/run/batch_sums.hpp"
#include "tests/support/support.hpp"
#include "workloads.hpp"

namespace {

using support::Backend;
using support::expect_error;

ON_EVERY_SETUP(Workloads);

TEST_P(Workloads, AgreeWithTheCpu) {
  for (const bench::Workload& workload : bench::workloads()) {
    SCOPED_TRACE(workload.name);
    const auto model = [&] { return workload.model(), Real(0); };
    expect_agreement(compile_pair(model), workload.params, is_fast() ? 20011 : 203);
  }
}

ON_EVERY_BACKEND(Totals);

TEST_P(Totals, RoundingStaysBelowAMillionthAtAnyCount) {
  const mg::Param scalar("scalar", 1.0);
  const mg::Param dense("dense", std::vector<double>(5, 1.0)), wide("wide", std::vector<double>(90, 1.0));
  // Equal terms are the worst case: their rounding errors do not cancel.
  const double term = 1.1F;
  const mg::Program program = compile([&] {
    const Real x = support::per_sample(term);
    return scalar * x + dot(dense, Vector::filled(5, x)) + dot(wide, Vector::filled(90, x));
  });
  for (const std::uint64_t samples : {1, 2, 7, 8, 9, 31, 33, 255, 1000, 4099, 70001, 3000017}) {
    if (!is_fast() && samples > 5000) continue;
    const std::vector<mg::Statistic> all =
        support::flatten(program.estimate({.samples = samples}), {scalar, dense, wide});
    for (std::size_t k = 1; k < all.size(); ++k)
      ASSERT_NEAR(all[k].mean, term, 1e-6 * term) << samples << " samples, component " << k;
  }
}

TEST_P(Totals, TooFewSamplesGiveNaNForAnErrorAndNeverZero) {
  const mg::Program program = compile([] { return mg::standard_normal(); });
  EXPECT_TRUE(std::isnan(program.estimate({.samples = 1}).value().std_error));
  EXPECT_TRUE(std::isnan(program.estimate({.samples = 8}).value().interval().high));
  EXPECT_GT(program.estimate({.samples = 9}).value().std_error, 0);
}

TEST_P(Totals, SharesMergeToTheSameBits) {
  const bench::Workload workload = bench::workloads().at(1);
  const mg::Program program = compile([&] { return workload.model(), Real(0); });
  const Backend backend = GetParam().backend;
  // The largest counts cut batches into several segments.
  for (const std::uint64_t samples : {5, 1001,
                                      is_fast()                       ? 40000001
                                      : backend == Backend::reference ? 1100000
                                                                      : 1300001}) {
    const mg::RunOptions run{.samples = samples, .seed = 4};
    const mg::Estimate whole = program.estimate(run);
    for (const int count : {3, 7}) {
      std::vector<mg::Share> shares;
      for (int index = count - 1; index >= 0; --index) shares.push_back(program.estimate_share(index, count, run));
      support::expect_identical(program.merge(shares), whole, workload.params);
    }
  }
}

ON_EVERY_BACKEND(Tables);

// On a GPU these are summed in shared memory, in a row for each warp, and exactly.
TEST_P(Tables, OfEverySizeAgreeWithTheCpu) {
  for (const auto& [size, samples] : {std::pair(12, 203), {300, 203}, {1100, 70001}}) {
    std::vector<double> waves(size);
    for (int k = 0; k < size; ++k) waves[k] = std::sin(k);
    const mg::Param prizes("prizes", waves);
    const auto model = [&] {
      return square(prizes[mg::sample(mg::UniformInt(prizes.size()))] + mg::standard_normal());
    };
    expect_agreement(compile_pair(model), {prizes}, samples);
  }
}

TEST(Shares, AreRefusedUnlessTheyMakeUpOneRun) {
  mg::Param mu("mu", 1.0);
  const mg::Program program = support::on_cpu([&] { return mg::sample(mg::Normal(mu, 1)); });
  const mg::Program other = support::on_cpu([&] { return mg::sample(mg::Normal(mu, 2)); });
  const mg::Share first = program.estimate_share(0, 2), second = program.estimate_share(1, 2);
  const auto with = [&](const mg::Share& share) { return [&, share] { program.merge(std::vector{first, share}); }; };
  expect_error(with(first), {"overlaps"});
  expect_error(with(program.estimate_share(1, 3)), {"overlaps"});
  expect_error(with(program.estimate_share(2, 3)), {"No share has samples 32768 to"});
  expect_error(with(program.estimate_share(1, 2, {.seed = 1})), {"differ in seed, 0 and 1"});
  expect_error(with(program.estimate_share(1, 2, {.samples = 100})), {"differ in sample count"});
  expect_error(with(other.estimate_share(1, 2)), {"differ in their model"});
  expect_error([&] { other.merge(std::vector{first, second}); }, {"another model"});
  expect_error([&] { program.merge({}); }, {"no shares"});
  expect_error([&] { program.estimate_share(2, 2); }, {"Share 2 of 2"});
  const mg::Estimate whole = program.estimate();
  mu.set(2);
  expect_error(with(program.estimate_share(1, 2)), {"differ in the value of mu"});
  support::expect_identical(program.merge(std::vector{first, second}), whole, {mu});
  EXPECT_EQ(first.samples() + second.samples(), whole.samples());
}

TEST(Threads, NeverChangeTheBits) {
  for (const bench::Workload& workload : bench::workloads()) {
    const mg::Program program = mg::compile(workload.model, {.device = mg::Device::cpu});
    for (const std::uint64_t samples : {100, 777, 9001}) {
      const mg::Estimate one = program.estimate({.samples = samples, .threads = 1});
      for (const int threads : {2, 5, 16})
        support::expect_identical(program.estimate({.samples = samples, .threads = threads}), one, workload.params);
    }
  }
}

TEST(Threads, AreAllGivenWorkUnderAProgressCallback) {
  std::vector<std::uint64_t> done;
  const auto record = [&](const mg::Progress& progress) { return done.push_back(progress.done), false; };
  const mg::Program program = support::on_cpu([] { return mg::standard_uniform(); });
  for (const int threads : {2, 16}) program.estimate({.samples = 1 << 30, .threads = threads, .on_progress = record});
  EXPECT_EQ(done.at(1), 8 * done.at(0));
}

TEST(Threads, WorkInTheChildOfAFork) {
  const mg::Program program = support::on_cpu([] { return mg::standard_normal(); });
  const mg::RunOptions run{.samples = 1 << 22, .threads = 2};
  const double mean = program.estimate(run).value().mean;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::_Exit(program.estimate(run).value().mean == mean ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(LongRuns, TotalsDoNotStallAndCountersDoNotWrap) {
  const mg::Program program = support::on_cpu([] { return mg::standard_uniform(); });
  const mg::Statistic half = program.estimate({.samples = std::uint64_t{1} << 33}).value();
  EXPECT_NEAR(half.mean, 0.5, 5 * half.std_error);
  EXPECT_NEAR(half.std_error / std::sqrt(0x1p-33 / 12), 1, 0.2);
  // With 32-bit indices the second half of the run would repeat the first.
  EXPECT_NE(half.mean, program.estimate({.samples = std::uint64_t{1} << 32}).value().mean);
}

TEST(LongRuns, TwoToTheFortySamplesNeedFewRowsAndLoseNothing) {
  auto partition = mg::run::Partition::of((std::uint64_t{1} << 40) - 5, mg::Sampling::independent, 1);
  partition.grain = {1 << 24, 1 << 24, 1 << 24};
  mg::run::BatchSums sums;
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
