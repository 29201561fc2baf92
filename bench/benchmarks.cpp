// Names read estimate/WORKLOAD/DEVICE/VARIANT, compile/WORKLOAD, scaling/WORKLOAD/DEVICE/SIZE,
// train/WORKLOAD/SAMPLES/DEVICE/VARIANT, growth/WORKLOAD/SIZE/compile or step, jumps/MODEL/DEVICE,
// outputs/CASE/DEVICE, inference/CASE/DEVICE and truncation/SPELLING/DEVICE.
// MONTEGRAD_BENCH_SCALE multiplies the sample counts, except that of small_step.
// MONTEGRAD_BENCH_AVX2 keeps the library from AVX-512.
// On a simulated GPU that takes no time, the GPU's rows measure the host's part of a call.
#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <string>

#include "inference.hpp"
#include "jumps.hpp"
#include "outputs.hpp"
#include "training.hpp"

namespace {

namespace mg = montegrad;

std::uint64_t scale() {
  const char* value = std::getenv("MONTEGRAD_BENCH_SCALE");  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? 1 : std::stoull(value);
}

void estimate(benchmark::State& state, const bench::Workload& workload, const mg::CompileOptions& options,
              int threads) {
  const mg::Program program = mg::compile(workload.model, options);
  mg::RunOptions run{.samples = workload.samples * (workload.name == "small_step" ? 1 : scale()), .threads = threads};
  state.SetLabel(program.estimate(run).device_name());
  for ([[maybe_unused]] auto iteration : state) {
    ++run.seed;
    workload.nudge();
    benchmark::DoNotOptimize(program.estimate(run));
  }
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(run.samples));
}

void compile(benchmark::State& state, const bench::Workload& workload) {
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(mg::compile(workload.model, {.device = mg::Device::cpu}));
}

/// An iteration is one step. They all belong to one call of `maximize`, after one that compiles what they need.
void train(benchmark::State& state, const std::function<bench::Workload()>& make, mg::Device device,
           std::uint64_t samples, int threads) {
  const bench::Workload workload = make();
  const mg::Program program = mg::compile(workload.model, {.device = device});
  mg::TrainOptions options{.steps = 3, .samples = samples, .threads = threads};
  if (workload.nudge) options.on_step = [&](int, const mg::Estimate&) { return workload.nudge(), true; };
  mg::maximize(program, options);
  options.steps = static_cast<int>(state.max_iterations);
  while (state.KeepRunningBatch(state.max_iterations)) mg::maximize(program, options);
}

/// Each iteration runs the model plainly, with scores and with boundary terms. `paths` is the time of the last over the
/// first, and each parameter's counter is the variance times time of the scores over that of the terms.
void jumps(benchmark::State& state, const bench::JumpModel& model, mg::Device device) {
  const std::array programs{model.compile(false, {.device = device}), model.compile(true, {.device = device}),
                            model.compile(true, {.device = device, .jumps = mg::Jumps::boundary})};
  mg::RunOptions run{.samples = model.samples * scale(), .threads = 1};
  std::array<double, 3> seconds{};
  std::array<std::vector<double>, 3> variances;
  for (const mg::Program& program : programs) static_cast<void>(program.estimate(run));
  for ([[maybe_unused]] auto iteration : state) {
    ++run.seed;
    for (std::size_t k = 0; k < programs.size(); ++k) {
      const auto start = std::chrono::steady_clock::now();
      const mg::Estimate estimate = programs[k].estimate(run);
      seconds[k] += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      variances[k].resize(model.params.size());
      for (std::size_t j = 0; k > 0 && j < model.params.size(); ++j)
        variances[k][j] += std::pow(estimate.grad(model.params[j]).std_error, 2);
    }
  }
  state.counters["paths"] = seconds[2] / seconds[0];
  for (std::size_t j = 0; j < model.params.size() && model.can_be_scored; ++j)
    state.counters[model.params[j].name()] = variances[1][j] * seconds[1] / (variances[2][j] * seconds[2]);
}

template <class... Args>
void add(const std::string& name, const Args&... args) {
  benchmark::RegisterBenchmark(name.c_str(), args...)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

void add_device(const std::string& device_name, mg::Device device) {
  const mg::CompileOptions single{.device = device};
  for (const bench::Workload& workload : bench::workloads()) {
    const std::string name = "estimate/" + workload.name + "/" + device_name;
    add(name + "/float32", estimate, workload, single, 0);
    add(name + "/float64", estimate, workload,
        mg::CompileOptions{.device = device, .precision = mg::Precision::float64}, 0);
    if (device != mg::Device::cpu) continue;
    add(name + "/one_thread", estimate, workload, single, 1);
    add("compile/" + workload.name, compile, workload);
  }
  for (const auto& [workload, counts, make] : bench::trainings()) {
    for (const std::uint64_t samples : counts) {
      const std::string size = "train/" + workload + "/" + std::to_string(samples) + "/";
      const std::string name = size + device_name;
      add(name + "/float32", train, make, device, samples, 0);
      if (device == mg::Device::cpu) add(name + "/one_thread", train, make, device, samples, 1);
    }
  }
  for (const bench::JumpModel& model : bench::jump_models())
    add("jumps/" + model.name + "/" + device_name, jumps, model, device);
  bench::add_outputs(device_name, device);
  bench::add_inference(device_name, device);
  for (const bool by_hand : {false, true})
    add(std::string("truncation/") + (by_hand ? "by_hand/" : "library/") + device_name, estimate,
        bench::one_step_survival(by_hand), single, 1);
  const auto add_sizes = [&](bench::Workload (*make)(int), std::initializer_list<int> sizes) {
    for (const int size : sizes) {
      bench::Workload workload = make(size);
      workload.samples /= 4;
      add("scaling/" + workload.name + "/" + device_name + "/" + std::to_string(size), estimate, workload, single, 0);
    }
  };
  add_sizes(bench::asian_greeks, {252, 2520});
  add_sizes(bench::logistic_elbo, {1, 10});
  add_sizes(bench::funnel_elbo, {2, 32, 320, 2048});
  add_sizes(bench::local_volatility, {200, 2000});
}

void add_growth() {
  for (const bench::Growing& model : bench::growing()) {
    for (const int size : {model.size, 10 * model.size}) {
      const std::string name = "growth/" + model.name + "/" + std::to_string(size);
      const std::function make = [=] { return model.make(size); };
      add(name + "/compile", [=](benchmark::State& state) { compile(state, make()); });
      add(name + "/step", train, make, mg::Device::cpu, model.samples, 1);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (std::getenv("MONTEGRAD_BENCH_AVX2") != nullptr)  // NOLINT(concurrency-mt-unsafe)
    hwy::DisableTargets(HWY_AVX2 - 1);                 // the better ones have the lower bits
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  add_device("cpu", mg::Device::cpu);
  add_growth();
  if (mg::gpu_available()) add_device("gpu", mg::Device::gpu);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
