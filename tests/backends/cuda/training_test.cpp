// What training asks of the GPU.
#include "training.hpp"

#include "kernels/cuda/array_launch.hpp"
#include "tests/backends/cuda/simulated.hpp"

namespace {

class TrainingOnGpu : public support::OnSimulator {};

TEST_F(TrainingOnGpu, MakesNoRoundTripInAStep) {
  const bench::Workload workload = bench::regression(bench::Link::logistic, 600, 3);
  const mg::Program program = mg::compile(workload.model, {.device = mg::Device::gpu});
  const auto traffic = [&](int steps) {
    journal = {.is_kept = true};
    mg::maximize(program, {.steps = steps, .samples = 1});
    return std::tuple(journal.calls["cudaStreamSynchronize"], journal.calls["cudaMemcpyAsync"], journal.bytes_uploaded);
  };
  traffic(3);
  EXPECT_EQ(traffic(17), traffic(3));
  EXPECT_LT(std::get<0>(traffic(200)), 40);
}

TEST_F(TrainingOnGpu, KeepsEveryMultiprocessorBusyAndIsChosen) {
  machine.takes_no_time = true;
  for (const bench::Training& training : bench::trainings()) {
    if (training.name != "logistic" && training.name != "hierarchy" && training.name != "autoencoder") continue;
    SCOPED_TRACE(training.name);
    const bench::Workload workload = training.make();
    const mg::Program program = mg::compile(workload.model);
    journal = {.is_kept = true};
    mg::maximize(program, {.steps = 1, .samples = training.samples[0]});
    std::uint64_t all = 0, in_full_launches = 0;
    for (const ptxsim::LaunchRecord& launch : journal.launches) {
      const std::uint64_t blocks = launch.warps * 32 / mg::kernels::cuda::array_block;
      all += blocks;
      in_full_launches += blocks >= 132 ? blocks : 0;
    }
    EXPECT_GT(in_full_launches, 3 * all / 4);
  }
}

}  // namespace
