#include "host/engine/build.hpp"

#include "host/backends/cpu/arrays/machine.hpp"
#include "host/backends/cpu/executable.hpp"
#include "host/backends/cuda/arrays/kernels.hpp"
#include "host/backends/cuda/arrays/machine.hpp"
#include "host/backends/cuda/codegen/emitter.hpp"
#include "host/backends/cuda/executable.hpp"
#include "host/backends/cuda/speed.hpp"
#include "host/backends/cuda/watchdog.hpp"
#include "host/backends/reference/executable.hpp"

namespace montegrad::engine {
namespace {

// A GPU thread's tape is in device memory, so tangents win there for longer. The reference always tapes, which
// checks each mode against the other, and its plain sums in double check the split ones.
constexpr passes::Tuning gpu_tuning{.loops = {.max_tangents = 16}, .roll_rows = true, .split_long_sums = true};
constexpr passes::Tuning cpu_tuning{.loops = {.max_tangents = 6, .tape_functions = true},
                                    .roll_rows = true,
                                    .block_rows = true,
                                    .split_long_sums = true,
                                    .for_strands = true};
constexpr passes::Tuning reference_tuning{.least_whole_matrix = 0};
// With few samples, a tape is small.
constexpr passes::Tuning array_tuning{.loops = {.tape_functions = true, .longest_tape = 1 << 16},
                                      .roll_rows = true,
                                      .split_recurrences = true,
                                      .split_long_sums = true};

constexpr backend::ArrayHabits cpu_habits{
    .blocking = {.elements = 2048, .product_elements = 8192, .data = 32768, .scratch = 1 << 18, .parts = 64},
    .tile_elements = 1 << 22,
    .longest_tile = 128,
    .recurrent_tile = 128,
    .instruction_seconds = 50e-9,
    .work_seconds = 0.045e-9,
    .total_seconds = 1e-9};
constexpr backend::ArrayHabits gpu_habits{.blocking = {.elements = 1 << 24,
                                                       .product_elements = 1 << 24,
                                                       .data = 1 << 28,
                                                       .scratch = 1 << 26,
                                                       .reuses_scratch = false},
                                          .tile_elements = 1 << 26,
                                          .longest_tile = 1 << 16,
                                          .recurrent_tile = 32,
                                          .instruction_seconds = cuda::speed::array_instruction_seconds,
                                          .work_seconds = 2 / cuda::speed::card_instructions_per_second,
                                          .total_seconds = 1e-9};

template <class Compile>
Build build_with(const passes::PreparedGraph& model, Device device, const passes::Tuning& tuning, Compile compile) {
  passes::Differentiated lowered = passes::lower(model, tuning);
  auto schedule = std::make_unique<const ir::Schedule>(std::move(lowered.graph));
  auto executable = compile(*schedule);
  return {device, std::move(lowered.outputs), lowered.hooks, std::move(schedule), std::move(executable), ""};
}

template <class MakeMachine>
Build build_arrays(const passes::PreparedGraph& model, Device device, MakeMachine make_machine) {
  passes::Tuning tuning = array_tuning;
  if (device == Device::cpu) tuning.least_whole_matrix = 12;  // below that, a vector is better filled with samples
  Build built = build_with(model, device, tuning, [&](const ir::Schedule& s) {
    return std::make_unique<backend::ArrayExecutable>(s, make_machine(s), habits_of(device));
  });
  built.arrays = dynamic_cast<backend::ArrayExecutable*>(built.executable.get());
  return built;
}

}  // namespace

Build build(const passes::PreparedGraph& model, const CompileOptions& options, Plan plan) {
  if (options.device == Device::reference)
    return build_with(model, Device::reference, reference_tuning, reference::compile);
  if (plan == Plan::lanes && model.graph.symbols->has_minibatch()) {
    throw Error(
        "A Minibatch was used with an outside cost, or in simulate; it works only under compile. Draw the rows with "
        "UniformInt.");
  }
  if (options.device != Device::gpu) {
    return plan == Plan::arrays
               ? build_arrays(model, Device::cpu, [](const ir::Schedule& s) { return cpu::array_machine(s.symbols()); })
               : build_with(model, Device::cpu, cpu_tuning, cpu::compile);
  }
  std::unique_ptr<cuda::Gpu> gpu = cuda::open_gpu(options.gpu_index);
  const cuda::Card card = gpu->card();
  const auto machine_for = [&](const ir::Schedule& s) {
    cuda::require_few_operations(static_cast<int>(std::ranges::count(s.live, 1)));
    for (const ir::Stage stage : {ir::Stage::run, ir::Stage::sample, ir::Stage::batch}) {
      if (card.has_watchdog)
        cuda::require_short_sample(demand_of(s, arrays::Sums(s), stage).instructions * gpu_habits.instruction_seconds);
    }
    return std::make_unique<cuda::ArrayMachine>(s.symbols(), std::move(gpu));
  };
  Build on_gpu = plan == Plan::arrays ? build_arrays(model, Device::gpu, machine_for)
                                      : build_with(model, Device::gpu, gpu_tuning, [&](const ir::Schedule& s) {
                                          return cuda::compile(s, std::move(gpu));
                                        });
  on_gpu.note = card.note;
  on_gpu.gpu_index = card.index;
  return on_gpu;
}

const backend::ArrayHabits& habits_of(Device device) { return device == Device::gpu ? gpu_habits : cpu_habits; }

std::string cuda_source(const passes::PreparedGraph& model) {
  if (model.graph.symbols->has_minibatch()) {
    const ir::Schedule schedule(passes::lower(model, array_tuning).graph);
    const arrays::Lowering lowering(schedule, gpu_habits.blocking, arrays::Reader::arrays);
    return cuda::ArrayKernels(lowering.sample_stage({kernels::max_group, 0, kernels::max_group, kernels::max_group}),
                              schedule.symbols())
        .source;
  }
  const ir::Schedule schedule(passes::lower(model, gpu_tuning).graph);
  return cuda::emit(schedule, cuda::Layout(schedule), true).source;
}

}  // namespace montegrad::engine
