// What a run asks of the GPU: how much of it, how often and for how long.
#include <algorithm>

#include "host/backends/cuda/watchdog.hpp"
#include "tests/backends/cuda/simulated.hpp"
#include "workloads.hpp"

namespace {

using support::expect_error;
using support::expect_identical;
using support::TableModel;

constexpr std::uint64_t resident_warps = 8448;

class Launches : public support::OnSimulator {
 protected:
  static void expect_full(const std::function<void()>& run) {
    std::vector<Launched> all = launches_of(run);
    ASSERT_FALSE(all.empty());
    if (all.size() > 1) all.pop_back();  // what is left over
    for (const Launched& each : all) EXPECT_GE(each.warps, resident_warps);
  }
  static mg::Estimate in_shares(const mg::Program& program, int count, const mg::RunOptions& run) {
    std::vector<mg::Share> shares;
    shares.reserve(count);
    for (int index = 0; index < count; ++index) shares.push_back(program.estimate_share(index, count, run));
    return program.merge(shares);
  }
  static bool go_on(const mg::Progress& /*progress*/) { return true; }
};

TEST_F(Launches, ARunIsOneKernelOneReductionAndOneCopy) {
  mg::Data first("first", std::vector<double>(1000, 2.0));
  const mg::Data second("second", std::vector<double>(2000, 3.0));
  const mg::Program program = on_gpu([&] {
    const Int i = mg::sample(mg::UniformInt(1000));
    return first[i] * mg::sample(mg::Normal(mu, 1)) + second[i];
  });
  EXPECT_EQ(program.estimate({.samples = 5000}).device_name(), "gpu (simulated H100)");
  journal = {.is_kept = true};
  mu.set(2);
  first.set(first.get());
  const mg::Statistic value = program.estimate({.samples = 4500, .seed = 5}).value();
  EXPECT_NEAR(value.mean, 7, 5 * value.std_error);
  journal.calls.erase("__cudaGetKernel");
  EXPECT_EQ(journal.calls, (std::map<std::string, int>{
                               {"cudaLaunchKernel", 2}, {"cudaMemcpyAsync", 1}, {"cudaStreamSynchronize", 1}}));

  first.set(std::vector<double>(1000, 0.0));
  EXPECT_EQ(program.estimate({.samples = 400}).value().mean, 3);
  EXPECT_EQ(journal.bytes_uploaded, 1000 * sizeof(float));
}

TEST_F(Launches, EveryLongRunFillsTheCard) {
  machine.takes_no_time = true;
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::sobol}) {
    const mg::Program program = on_gpu(small, {.sampling = sampling});
    for (const std::uint64_t samples : {300'000ULL, 1ULL << 26, (1ULL << 30) + 12345, 1ULL << 34}) {
      SCOPED_TRACE(samples);
      expect_full([&] { program.estimate({.samples = samples}); });
      expect_full([&] { program.estimate({.samples = samples, .on_progress = go_on}); });
    }
  }
}

TEST_F(Launches, SoDoesEachRankOfALargeJob) {
  machine.takes_no_time = true;
  const mg::Program light = on_gpu(small);
  const mg::Program paths = mg::compile(bench::asian_greeks(252).model, {.device = mg::Device::gpu});
  for (const int ranks : {8, 64, 100, 512, 1000}) {
    for (const int rank : {0, ranks / 2, ranks - 1}) {
      SCOPED_TRACE(testing::Message() << rank << " of " << ranks);
      expect_full([&] { paths.estimate_share(rank, ranks, {.samples = 1 << 30}); });
      expect_full([&] { light.estimate_share(rank, ranks, {.samples = std::uint64_t{1} << (ranks > 100 ? 33 : 30)}); });
    }
  }
}

TEST_F(Launches, SoDoesALargeTable) {
  machine.takes_no_time = true;
  for (const int size : {2000, 20'000, 100'000, 1'000'000}) {
    SCOPED_TRACE(size);
    const mg::Program program = on_gpu(TableModel(size));
    expect_full([&] { program.estimate({.samples = 1 << 28}); });
    EXPECT_LT(ptxsim::memory_in_use(0), std::uint64_t{3} << 29);
  }
}

TEST_F(Launches, NoSplitChangesABit) {
  // In float32 the sums of a few thousand terms are exact in double, whatever their order.
  const mg::CompileOptions options{.precision = Precision::float64};
  const mg::RunOptions run{.samples = (1 << 18) + 77, .seed = 3};
  const mg::Program program = on_gpu(small, options);
  const mg::Estimate whole = program.estimate(run);
  expect_identical(in_shares(program, 37, run), whole, {mu});

  machine.processors = 1;
  const mg::Program on_a_small_card = on_gpu(small, options);
  EXPECT_GE(
      launches_of([&] { expect_identical(on_a_small_card.estimate(run), whole, {mu}); }).at(0).launch.leaves_per_warp,
      16);
  expect_identical(on_a_small_card.estimate({.samples = run.samples, .seed = run.seed, .on_progress = go_on}), whole,
                   {mu});

  // One sum of over 128 rows takes two passes.
  machine.processors = 132;
  const mg::Program few_batches = on_gpu(small, {.precision = Precision::float64, .sampling = mg::Sampling::sobol});
  expect_identical(in_shares(few_batches, 5, run), few_batches.estimate(run), {mu});
}

TEST_F(Launches, NorDoesAShortageOfMemory) {
  const mg::Param wide("wide", std::vector<double>(600, 0.5));
  const auto model = [&] { return square(wide[mg::sample(mg::UniformInt(600))] + mg::standard_normal()); };
  const mg::RunOptions run{.samples = 270'001};
  const mg::CompileOptions exact_terms{.precision = Precision::float64};
  const mg::Estimate roomy = on_gpu(model, exact_terms).estimate(run);

  const mg::Program program = on_gpu(model, exact_terms);
  machine.memory = ptxsim::memory_in_use(0) + (std::uint64_t{3} << 19);  // as if another program had taken the rest
  EXPECT_GT(launches_of([&] { expect_identical(program.estimate(run), roomy, {wide}); }).size(), 1);
}

TEST_F(Launches, ExactTotalsAgreeWithTheCpuForAnySplit) {
  const TableModel model(1500);
  for (const auto& [precision, samples] : {std::pair(Precision::float32, 300'001), {Precision::float64, 1'100'001}}) {
    const mg::RunOptions run{.samples = static_cast<std::uint64_t>(samples)};
    const mg::Program program = on_gpu(model, {.precision = precision});
    std::vector<mg::Estimate> whole;
    EXPECT_NE(launches_of([&] { whole.push_back(program.estimate(run)); }).at(0).launch.limbs, nullptr);
    support::expect_close(whole[0], support::on_cpu(model, {.precision = precision}).estimate(run), {model.prizes},
                          precision);
    if (precision == Precision::float32) expect_identical(in_shares(program, 3, run), whole[0], {model.prizes});
  }
}

TEST_F(Launches, ExactTotalsSpanEveryMagnitudeAndShowWhatIsNotFinite) {
  std::vector<double> sizes(1100);
  for (std::size_t k = 0; k < sizes.size(); ++k)
    sizes[k] = std::ldexp(k % 2 == 0 ? 1.25 : -1.75, static_cast<int>(k % 262) - 146);
  mg::Data scales("scales", sizes);
  const mg::Param unit("unit", std::vector<double>(sizes.size(), 1.0));
  const auto model = [&] {
    const Int i = mg::sample(mg::UniformInt(unit.size()));
    return unit[i] * support::per_sample(scales[i]);
  };
  const mg::RunOptions run{.samples = 70'000};
  const mg::Program program = on_gpu(model);
  const mg::Statistics got = program.estimate(run).grad(unit),
                       expected = support::on_cpu(model).estimate(run).grad(unit);
  for (std::size_t k = 0; k < sizes.size(); ++k) ASSERT_NEAR(got[k].mean / expected[k].mean, 1, 1e-12) << sizes[k];
  sizes[7] = -HUGE_VAL;
  scales.set(sizes);
  expect_error([&] { program.estimate(run); }, {"The cost is -inf in sample"});
}

TEST_F(Launches, AStoppedRunHasTheMeanAndAnErrorOfItsSamples) {
  const mg::Program program = on_gpu([&] { return mu * mg::standard_uniform(); });
  const mg::Estimate stopped =
      program.estimate({.samples = std::uint64_t{1} << 40, .on_progress = [](const mg::Progress&) { return false; }});
  const mg::Statistic expected =
      support::on_cpu([&] { return mu * mg::standard_uniform(); }).estimate({.samples = stopped.samples()}).value();
  EXPECT_NEAR(stopped.value().mean, expected.mean, 1e-7);
  EXPECT_NEAR(stopped.value().std_error / expected.std_error, 1, 0.5);
}

TEST_F(Launches, AWatchdogGetsShortOnesWithTheSameBits) {
  const auto slow = [&] {
    // Its worst case is a billion steps, so the first launches are as short as they can be.
    return mg::fold_until(
               1'000'000'000, 0.0, [](Real x) { return x > 0.2; }, [](Int, Real) { return mg::standard_uniform(); }) *
           mu;
  };
  const mg::RunOptions run{.samples = 100'001};
  const mg::CompileOptions options{.precision = Precision::float64};
  const mg::Estimate unwatched = on_gpu(slow, options).estimate(run);
  machine.has_watchdog = true;
  for (const int processors : {132, 1}) {
    machine.processors = processors;
    const mg::Program program = on_gpu(slow, options);
    EXPECT_GT(launches_of([&] { expect_identical(program.estimate(run), unwatched, {mu}); }).size(), 1);
  }
}

TEST_F(Launches, AWatchdogBoundsEachOneOrRefusesTheModel) {
  machine.has_watchdog = machine.takes_no_time = true;
  const mg::Program program = mg::compile(bench::asian_greeks(252).model, {.device = mg::Device::gpu});
  std::uint64_t samples = 0;
  for (const Launched& each : launches_of([&] { program.estimate({.samples = std::uint64_t{1} << 32}); })) {
    EXPECT_LT(each.samples(), 2e8);  // a tenth of a second at an H100's peak
    samples += each.samples();
  }
  EXPECT_EQ(samples, std::uint64_t{1} << 32);

  const auto endless = [&] { return mg::sum(100'000'000, [&](Int) { return small(); }); };
  expect_error([&] { on_gpu(endless); }, {"watchdog", "Device::cpu"});
  EXPECT_EQ(mg::compile(endless).device(), mg::Device::cpu);

  const auto as_arrays = [&] {
    const Real start = mg::Minibatch(10, 2).row(0) * mu;
    return mg::fold(5'000'000, start, [](Int, Real x) { return sin(x); });
  };
  expect_error([&] { on_gpu(as_arrays); }, {"watchdog", "Device::cpu"});
}

TEST(Pace, FollowsTheTimesThatItSees) {
  mg::cuda::Pace pace({.processors = 10}, {.least = 100, .most = 1e6}, false);
  const auto settle_at = [&](double seconds_per_sample) {
    for (int launch = 0; launch < 20; ++launch) {
      const std::uint64_t samples = pace.samples_per_launch();
      pace.observe(samples, static_cast<double>(samples) * seconds_per_sample);
      EXPECT_LE(static_cast<double>(pace.samples_per_launch()) * seconds_per_sample, 0.1001);
    }
    return static_cast<double>(pace.samples_per_launch());
  };
  EXPECT_NEAR(settle_at(1e-8), 1e7, 10);
  EXPECT_NEAR(settle_at(1e-6), 1e5, 10);
}

TEST_F(Launches, LongArraysAndTapesTakeNoStackAndAreGivenBack) {
  const std::uint64_t before = ptxsim::memory_in_use(0);
  for (const bench::Workload& workload : {bench::funnel_elbo(2048), bench::local_volatility(200)}) {
    const mg::CompileOptions options{.device = mg::Device::gpu, .precision = Precision::float64};
    const mg::Program program = mg::compile(workload.model, options);
    support::expect_close(program.estimate({.samples = 75}),
                          mg::compile(workload.model, {.device = mg::Device::cpu, .precision = options.precision})
                              .estimate({.samples = 75}),
                          workload.params, options.precision);
    EXPECT_LT(ptxsim::memory_in_use(0) - before, 64 << 20);
  }
  for (const ptxsim::LaunchRecord& launch : journal.launches) EXPECT_LE(launch.stack_bytes, 1024);
  EXPECT_LT(ptxsim::memory_in_use(0) - before, 4096);  // the tables of CUDA's math functions

  machine.takes_no_time = true;
  const mg::Program program = mg::compile(bench::funnel_elbo(2048).model, {.device = mg::Device::gpu});
  expect_full([&] { program.estimate({.samples = 1 << 22}); });
}

}  // namespace
