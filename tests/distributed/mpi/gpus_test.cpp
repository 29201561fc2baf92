// Ranks on one machine that has a GPU for each, and one to spare.
#include <cuda_runtime_api.h>

#include <montegrad/mpi.hpp>
#include <thread>

#include "tests/support/support.hpp"

namespace {

class RanksWithGpus : public testing::Test {
 protected:
  void SetUp() override {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > ranks) return;
    ASSERT_EQ(std::getenv("MONTEGRAD_REQUIRE_GPU"), nullptr);  // NOLINT(concurrency-mt-unsafe)
    GTEST_SKIP() << "This test needs more GPUs than ranks.";
  }

  /// The GPUs on which a program holds memory.
  std::vector<int> gpus_taken_in(MPI_Comm communicator) const {
    const std::vector<std::size_t> before = free_memory();
    const mg::mpi::Program program = mg::mpi::compile(communicator, model, {.device = mg::Device::gpu});
    const std::vector<std::size_t> after = free_memory();
    std::vector<int> taken;
    for (int gpu = 0; gpu < gpus; ++gpu) {
      if (after[gpu] < before[gpu]) taken.push_back(gpu);
    }
    return taken;
  }
  /// On a thread of its own, so that this one chooses no GPU.
  std::vector<std::size_t> free_memory() const {
    std::vector<std::size_t> bytes(gpus);
    std::thread([&] {
      for (int gpu = 0; gpu < gpus; ++gpu) {
        std::size_t total = 0;
        EXPECT_TRUE(cudaSetDevice(gpu) == cudaSuccess && cudaMemGetInfo(&bytes[gpu], &total) == cudaSuccess);
      }
    }).join();
    return bytes;
  }

  int rank = 0, ranks = 0, gpus = 0;
  mg::Param<Real> mu{"mu", 1.0};
  support::Model model = [this] { return cos(mg::sample(mg::Normal(mu, 1))); };
};

TEST_F(RanksWithGpus, GiveTheBitsOfOneGpu) {
  for (const Precision precision : {Precision::float32, Precision::float64}) {
    const mg::mpi::Program program =
        mg::mpi::compile(MPI_COMM_WORLD, model, {.device = mg::Device::gpu, .precision = precision});
    for (const std::uint64_t samples : {2, 1000, 100'001})
      support::expect_identical(program.estimate({.samples = samples}), program.local().estimate({.samples = samples}),
                                {mu});
  }
}

TEST_F(RanksWithGpus, TakeThemInTurnUnlessTheCallerHasChosen) {
  EXPECT_EQ(gpus_taken_in(MPI_COMM_WORLD), std::vector{rank});
  EXPECT_EQ(gpus_taken_in(MPI_COMM_SELF), std::vector{rank});
  ASSERT_EQ(cudaSetDevice(rank + 1), cudaSuccess);
  EXPECT_EQ(gpus_taken_in(MPI_COMM_WORLD), std::vector{rank + 1});
}

}  // namespace
