// Which device is used, what the user is told, and what the calling thread is left with.
#include <future>

#include "tests/backends/cuda/simulated.hpp"

namespace {

using support::expect_close;
using support::expect_error;

class Devices : public support::OnSimulator {
 protected:
  void expect_left_for_the_cpu(const std::vector<std::string>& reason) const {
    const mg::Program program = mg::compile(small);
    EXPECT_EQ(program.device(), mg::Device::cpu);
    for (const std::string& part : reason)
      EXPECT_NE(program.explain().find(part), std::string::npos) << program.explain();
    expect_error([&] { on_gpu(small); }, reason);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
  void expect_works(const mg::Program& program) const {
    expect_close(program.estimate({.samples = 300}), support::on_cpu(small).estimate({.samples = 300}), {mu},
                 Precision::float32);
  }
  static int runtime_device() {
    int device = -1;
    EXPECT_EQ(cudaGetDevice(&device), cudaSuccess);
    return device;
  }
};

TEST_F(Devices, AutomaticSaysWhyItLeftAGpu) {
  EXPECT_TRUE(mg::gpu_available());
  const std::string built_with =
      std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
  for (const auto& [settings, reason] : std::vector<std::pair<ptxsim::Settings, std::vector<std::string>>>{
           {{.driver_version = 11040}, {"The driver is for CUDA 11.4", "built with CUDA " + built_with}},
           {{.architecture = 70}, {"is sm_70", "sm_75 or later"}},
           {{.architecture = 990}, {"sm_990", "cannot compile"}},
           {{.is_taken = true}, {"cudaErrorDevicesUnavailable"}}}) {
    machine = settings;
    expect_left_for_the_cpu(reason);
    EXPECT_FALSE(mg::gpu_available());
  }
}

TEST_F(Devices, NoDriverOrNoDeviceNeedsNoExplaining) {
  for (const ptxsim::Settings& settings : {ptxsim::Settings{.devices = 0}, {.driver_version = 0}}) {
    machine = settings;
    EXPECT_FALSE(mg::gpu_available());
    EXPECT_EQ(mg::compile(small, {.gpu_index = 3}).explain(), support::on_cpu(small).explain());
    expect_error([&] { on_gpu(small); }, {settings.devices == 0 ? "CUDA sees no GPU" : "no NVIDIA driver"});
  }
}

TEST_F(Devices, ABadIndexIsAnErrorOrElseAWarningOnEveryResult) {
  expect_error([&] { on_gpu(small, {.gpu_index = 1}); }, {"gpu_index is 1", "from 0 to 0"});
  EXPECT_TRUE(support::has_warning(mg::compile(small, {.gpu_index = 1}).estimate(), "gpu_index is 1"));
}

TEST_F(Devices, AModelTooLargeForTheGpuRunsOnTheCpuAndSaysSo) {
  small = [&] {
    Real x = mg::sample(mg::Normal(mu, 1));
    for (int k = 0; k < 15000; ++k) x = sin(x);
    return x;
  };
  expect_left_for_the_cpu({"the limit on the GPU is 20000"});
}

TEST_F(Devices, AFailureInCompileLeavesTheCpuAndOneInARunLeavesTheProgram) {
  for (const char* call : {"cudaStreamCreateWithFlags", "cudaLibraryLoadData", "cudaMalloc", "cudaLaunchKernel",
                           "cudaStreamSynchronize"}) {
    machine.fail_next = call;
    EXPECT_NE(mg::compile(small).explain().find("The GPU was not used. CUDA failed"), std::string::npos) << call;
  }
  const mg::Data table("table", std::vector<double>(1000, 2.0));
  small = [&] { return table[mg::sample(mg::UniformInt(1000))] * mg::sample(mg::Normal(mu, 1)); };
  for (const char* call : {"cudaMalloc", "cudaMallocHost", "cudaMemcpyAsync", "cudaMemsetAsync", "cudaLaunchKernel",
                           "cudaStreamSynchronize"}) {
    const mg::Program program = on_gpu(small);
    machine.fail_next = call;
    expect_error([&] { program.estimate({.samples = 100}); }, {"CUDA failed while"});
    expect_works(program);
  }
  const mg::Program program = on_gpu(small);
  machine.memory = ptxsim::memory_in_use(0);
  expect_error([&] { program.estimate(); }, {"Free some GPU memory"});
  machine = {};
  expect_works(program);
}

TEST_F(Devices, AutomaticTakesTheCpuForASmallRunInEveryShareAlike) {
  const mg::Program program = mg::compile(small);
  EXPECT_EQ(program.device(), mg::Device::gpu);
  EXPECT_NE(program.explain().find("too small to gain"), std::string::npos);
  EXPECT_TRUE(launches_of([&] { EXPECT_EQ(program.estimate({.samples = 64}).device(), mg::Device::cpu); }).empty());
  for (const auto& [samples, device] : {std::pair(4000U, mg::Device::cpu), {1U << 18, mg::Device::gpu}}) {
    const mg::RunOptions run{.samples = samples};
    std::vector<mg::Share> shares;
    shares.reserve(64);
    for (int index = 0; index < 64; ++index) shares.push_back(program.estimate_share(index, 64, run));
    EXPECT_EQ(program.merge(shares).device(), device);
    support::expect_identical(program.merge(shares), mg::compile(small, {.device = device}).estimate(run), {mu});
  }
  // More work in each sample needs fewer of them.
  machine.takes_no_time = true;
  const mg::Program heavy = mg::compile([&] { return mg::sum(1000, [&](Int) { return small(); }); });
  EXPECT_EQ(heavy.estimate({.samples = 4000}).device(), mg::Device::gpu);
  EXPECT_EQ(heavy.estimate({.samples = 8}).device(), mg::Device::cpu);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST_F(Devices, TheEnvironmentMayChooseInPlaceOfAutomatic) {
  setenv("MONTEGRAD_DEVICE", "gpu", 1);
  EXPECT_EQ(mg::compile(small).estimate({.samples = 8}).device(), mg::Device::gpu);
  EXPECT_EQ(support::on_cpu(small).device(), mg::Device::cpu);
  setenv("MONTEGRAD_DEVICE", "cpu", 1);
  EXPECT_EQ(mg::compile(small).device(), mg::Device::cpu);
  setenv("MONTEGRAD_DEVICE", "cuda", 1);
  expect_error([&] { mg::compile(small); }, {"MONTEGRAD_DEVICE is \"cuda\"", "cpu or gpu"});
  unsetenv("MONTEGRAD_DEVICE");
}
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Devices, UsingAnotherGpuLeavesTheThreadAsItWas) {
  machine.devices = 4;
  const mg::Program second = on_gpu(small, {.gpu_index = 1});
  for (int run = 0; run < 2; ++run) {
    expect_works(second);
    EXPECT_EQ(journal.launches.back().device, 1);
    EXPECT_EQ(ptxsim::current_context(), nullptr);
    EXPECT_EQ(runtime_device(), 0);
  }
  expect_works(on_gpu(small));
  EXPECT_EQ(journal.launches.back().device, 0);

  ASSERT_EQ(cudaSetDevice(2), cudaSuccess);
  expect_works(second);
  EXPECT_EQ(runtime_device(), 2);
  expect_works(on_gpu(small));
  EXPECT_EQ(journal.launches.back().device, 2);
  EXPECT_FALSE(ptxsim::has_primary_context(3));
}

TEST_F(Devices, AskingForAGpuKeepsNoContext) {
  machine.devices = 6;
  ptxsim::set_current_context(ptxsim::create_context(5));
  EXPECT_TRUE(mg::gpu_available());
  EXPECT_FALSE(ptxsim::has_primary_context(5));
  ptxsim::set_current_context(nullptr);
  journal.calls.clear();
  EXPECT_TRUE(mg::gpu_available());
  EXPECT_EQ(journal.calls["cuDevicePrimaryCtxRelease"], journal.calls["cuDevicePrimaryCtxRetain"]);
  EXPECT_EQ(ptxsim::current_context(), nullptr);
}

TEST_F(Devices, AProgramKeepsTheCallersOwnContextOnAnyThread) {
  CUcontext own = ptxsim::create_context(0);
  ptxsim::set_current_context(own);
  const mg::Program program = on_gpu(small);
  auto other = std::async(std::launch::async, [&] {
    expect_works(program);
    return ptxsim::current_context();
  });
  expect_works(program);
  EXPECT_EQ(other.get(), nullptr);
  EXPECT_EQ(ptxsim::current_context(), own);
}

}  // namespace
