#include "host/engine/engines.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstdlib>

#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/backends/cuda/speed.hpp"
#include "host/ir/work.hpp"

namespace montegrad::detail {
namespace {

/// Until it has that many samples a GPU takes as long as for one, and a CPU of eight cores is done sooner.
std::uint64_t samples_worth_a_gpu(const ir::Work& work) {
  constexpr double cpu_instruction_seconds = 0.04e-9 / 8;
  const double gpu_seconds = cuda::speed::launch_seconds + work.least * cuda::speed::lone_instruction_seconds;
  return std::bit_floor(static_cast<std::uint64_t>(gpu_seconds / (work.least * cpu_instruction_seconds)));
}

Device device_for(const CompileOptions& options) {
  const char* setting = std::getenv("MONTEGRAD_DEVICE");  // NOLINT(concurrency-mt-unsafe): the library never changes it
  const std::string_view name = setting != nullptr ? setting : "";
  if (options.device != Device::automatic || name.empty()) return options.device;
  if (name == "cpu" || name == "gpu") return name == "cpu" ? Device::cpu : Device::gpu;
  throw Error(
      fmt::format("MONTEGRAD_DEVICE is \"{}\"; it must be cpu or gpu. Unset it to let the library choose.", name));
}

std::unique_ptr<Engine> engine_on(Device device, const TracedModel& traced, CompileOptions options) {
  options.device = device;
  return std::make_unique<Engine>(traced, options);
}

}  // namespace

Engines::Engines(const TracedModel& traced, const CompileOptions& options) {
  const Device device = device_for(options);
  if (device == Device::automatic) {
    try_gpu(traced, options);
  } else {
    main_ = engine_on(device, traced, options);
  }
  if (!main_->build().note.empty()) notes.push_back(main_->build().note);
}

void Engines::try_gpu(const TracedModel& traced, const CompileOptions& options) {
  bool is_mistake = false;
  try {
    main_ = engine_on(Device::gpu, traced, options);
  } catch (const cuda::NoGpu&) {  // NOLINT(bugprone-empty-catch): on such a machine the CPU needs no explaining
  } catch (const Error& error) {
    notes.push_back(std::string("The GPU was not used. ") + error.what());
    is_mistake = dynamic_cast<const cuda::BadGpuIndex*>(&error) != nullptr;
  }
  if (!main_) {
    main_ = engine_on(Device::cpu, traced, options);
    if (is_mistake) main_->reporter().warn_in_every_run(notes.back());
    return;
  }
  for_small_runs_ = engine_on(Device::cpu, traced, options);
  gpu_from_ = samples_worth_a_gpu(ir::work_of(*main_->build().schedule));
  notes.push_back(fmt::format("A run of fewer than {} samples is too small to gain from it, and goes to the {}.",
                              gpu_from_, for_small_runs_->build().executable->device_name()));
}

}  // namespace montegrad::detail
