#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.hpp"
#include "workloads.hpp"

namespace {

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

}  // namespace
