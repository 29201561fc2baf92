// What the peer comparison and the kernel report need to know about one workload.
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "host/backends/cuda/arrays/kernels.hpp"
#include "host/engine/engines.hpp"
#include "training.hpp"

#ifdef MONTEGRAD_WITH_CUDA
#include "host/backends/cuda/compiler/nvrtc.hpp"
#endif

namespace {

namespace mg = montegrad;

constexpr const char* usage = R"(usage: montegrad_inspect list
       montegrad_inspect gradient WORKLOAD cpu|gpu SAMPLES   the estimate and peak memory, as JSON
       montegrad_inspect source WORKLOAD                     its CUDA source
       montegrad_inspect cubin WORKLOAD FILE                 compiles it for sm_90, and prints ptxas's log
       montegrad_inspect steps                               lists the training workloads, with their samples
       montegrad_inspect step WORKLOAD SAMPLES               compiles the kernels of one's step likewise
)";

std::vector<bench::Workload> all_workloads() {
  std::vector<bench::Workload> all = bench::workloads();
  for (const int dimensions : {2, 2048}) {
    all.push_back(bench::funnel_elbo(dimensions));
    all.back().name.append("_") += std::to_string(2 * dimensions);
  }
  return all;
}

void print_gradient(const bench::Workload& workload, const std::string& device, const std::string& samples) {
  const mg::Estimate e = mg::compile(workload.model, {.device = device == "gpu" ? mg::Device::gpu : mg::Device::cpu})
                             .estimate({.samples = std::stoull(samples), .seed = 1});
  std::cout << std::setprecision(17) << R"({"statistics": [[)" << e.value().mean << ", " << e.value().std_error << ']';
  for (const mg::AnyParam& param : workload.params) {
    for (const mg::Statistic& s : e.grad(param)) std::cout << ", [" << s.mean << ", " << s.std_error << ']';
  }
  std::ifstream status("/proc/self/status");  // getrusage would count the process that started this one
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  std::cout << R"(], "peak_rss_kib": )" << word << "}\n";
}

void write_cubin([[maybe_unused]] const std::string& source, [[maybe_unused]] const std::string& file) {
#ifdef MONTEGRAD_WITH_CUDA
  const auto start = std::chrono::steady_clock::now();
  const mg::cuda::Compiled compiled = mg::cuda::Compiler::installed().compile(source, 90);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (!file.empty()) std::ofstream(file, std::ios::binary) << compiled.cubin;
  std::cout << compiled.log << "compiled in " << taken.count() << " s\n";
#else
  throw mg::Error("This build has no CUDA.");
#endif
}

/// Both devices lower the same graph, so the CPU's will do.
void compile_step(const bench::Workload& workload, std::uint64_t samples) {
  const mg::Program program = mg::compile(workload.model, {.device = mg::Device::cpu});
  const mg::ir::Schedule& schedule = *mg::detail::Access::engines(program)->for_run({samples, true}).build().schedule;
  const mg::backend::ArrayHabits& habits = mg::engine::habits_of(mg::Device::gpu);
  const mg::arrays::Lowering lowering(schedule, habits.blocking, mg::arrays::Reader::arrays);
  const mg::arrays::Demand demand = demand_of(schedule, lowering.sums, mg::ir::Stage::sample);
  const auto tile = static_cast<mg::arrays::Size>(
      std::min(samples, mg::backend::ArrayLengths(demand, schedule.symbols().row_width(), habits).tile));
  const int group = demand.uses_groups ? mg::engine::Partition::of(samples, {}, 1).group() : 1;
  for (const auto& stage :
       {lowering.run_stage({}), lowering.sample_stage({tile, 0, tile, group}), lowering.batch_stage()})
    write_cubin(mg::cuda::ArrayKernels(stage, schedule.symbols()).source, "");
  write_cubin("#include \"kernels/cuda/step.cuh\"\n", "");
}

/// Says whether it understood.
bool run_on_training(const std::vector<std::string>& args) {
  for (const bench::Training& training : bench::trainings()) {
    if (args == std::vector<std::string>{"steps"}) std::cout << training.name << ' ' << training.samples[0] << '\n';
    if (args.size() < 3 || args[1] != training.name) continue;
    if (args[0] == "step") return compile_step(training.make(), std::stoull(args[2])), true;
    if (args[0] == "gradient" && args.size() == 4) return print_gradient(training.make(), args[2], args[3]), true;
  }
  return args == std::vector<std::string>{"steps"};
}

int run(const std::vector<std::string>& args) {
  if (run_on_training(args)) return 0;
  for (const bench::Workload& workload : all_workloads()) {
    if (args.size() == 1 && args[0] == "list") std::cout << workload.name << '\n';
    if (args.size() < 2 || args[1] != workload.name) continue;
    const auto source = [&] { return mg::compile(workload.model, {.device = mg::Device::cpu}).source(); };
    if (args[0] == "gradient" && args.size() == 4) {
      print_gradient(workload, args[2], args[3]);
    } else if (args[0] == "source") {
      std::cout << source();
    } else if (args[0] == "cubin" && args.size() == 3) {
      write_cubin(source(), args[2]);
    } else {
      break;
    }
    return 0;
  }
  if (args.size() == 1 && args[0] == "list") return 0;
  std::cerr << usage;
  return 2;
}

}  // namespace

int main(int argc, char** argv) try { return run({argv + 1, argv + argc}); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
