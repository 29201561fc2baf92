#include "tests/support/support.hpp"
#include "workloads.hpp"

namespace {

using support::Backend;
using support::expect_error;

ON_EVERY_BACKEND(SharesOfARun);

TEST_P(SharesOfARun, MergeToTheSameBits) {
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

}  // namespace
