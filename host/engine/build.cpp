#include "host/engine/build.hpp"

#include "host/backends/cpu/executable.hpp"
#include "host/backends/cuda/codegen/emitter.hpp"
#include "host/backends/cuda/executable.hpp"
#include "host/backends/reference/executable.hpp"

namespace montegrad::engine {
namespace {

// A GPU thread's tape is in device memory, so tangents win there for longer. The reference always tapes, which
// checks each mode against the other, and its plain sums in double check the split ones.
constexpr passes::Tuning gpu_tuning{.loops = {.max_tangents = 16}, .split_long_sums = true};
constexpr passes::Tuning cpu_tuning{
    .loops = {.max_tangents = 6, .tape_functions = true}, .block_rows = true, .split_long_sums = true};
constexpr passes::Tuning reference_tuning{};

template <class Compile>
Build build_with(const passes::PreparedGraph& model, Device device, const passes::Tuning& tuning, Compile compile) {
  passes::Differentiated lowered = passes::lower(model, tuning);
  auto schedule = std::make_unique<const ir::Schedule>(std::move(lowered.graph));
  auto executable = compile(*schedule);
  return {device, std::move(lowered.outputs), lowered.hooks, std::move(schedule), std::move(executable), ""};
}

}  // namespace

Build build(const passes::PreparedGraph& model, const CompileOptions& options) {
  if (options.device == Device::reference)
    return build_with(model, Device::reference, reference_tuning, reference::compile);
  if (options.device != Device::gpu) return build_with(model, Device::cpu, cpu_tuning, cpu::compile);
  std::unique_ptr<cuda::Gpu> gpu = cuda::open_gpu(options.gpu_index);
  const std::string note = gpu->card().note;
  Build on_gpu = build_with(model, Device::gpu, gpu_tuning,
                            [&](const ir::Schedule& s) { return cuda::compile(s, std::move(gpu)); });
  on_gpu.note = note;
  return on_gpu;
}

std::string cuda_source(const passes::PreparedGraph& model) {
  const ir::Schedule schedule(passes::lower(model, gpu_tuning).graph);
  return cuda::emit(schedule, cuda::Layout(schedule), true).source;
}

}  // namespace montegrad::engine
