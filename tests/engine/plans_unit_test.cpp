#include "host/common/access.hpp"
#include "host/engine/engines.hpp"
#include "tests/support/support.hpp"
#include "training.hpp"

namespace {

bool runs_as_arrays(const bench::Workload& workload, const mg::engine::Run& run) {
  const mg::Program program = mg::compile(workload.model, {.device = mg::Device::cpu});
  return mg::detail::Access::engines(program)->for_run(run).build().arrays != nullptr;
}

TEST(Plans, GiveManySamplesLanes) {
  for (const bench::Workload& workload : bench::workloads())
    EXPECT_FALSE(runs_as_arrays(workload, {workload.samples})) << workload.name;
}

TEST(Plans, GiveFewSamplesOfALargeModelArrays) {
  EXPECT_TRUE(runs_as_arrays(bench::regression(bench::Link::logistic, 20'000, 10), {1}));
  EXPECT_TRUE(runs_as_arrays(bench::hierarchy(1000, 5000), {8, true}));
  EXPECT_TRUE(runs_as_arrays(bench::autoencoder(10, 400, 200, 10), {128, true}));
}

TEST(Plans, RefuseAnUnknownName) {
  const support::OnlyPlan plan("tiles");
  support::expect_error([] { support::on_cpu([] { return 1; }); }, {"MONTEGRAD_PLAN is \"tiles\"", "lanes or arrays"});
}

}  // namespace
