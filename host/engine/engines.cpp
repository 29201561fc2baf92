#include "host/engine/engines.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/ir/limits.hpp"

namespace montegrad::detail {
namespace {

/// The least power of two. Until then a GPU spends its time in starting, and a CPU of eight cores is done sooner.
std::uint64_t samples_worth_a_gpu(Plans& gpu, Plans& cpu, bool is_step) {
  engine::Run run{1, is_step};
  while (run.samples < ir::limits::samples && cpu.seconds(run) < gpu.seconds(run)) run.samples *= 2;
  return run.samples;
}

Device device_for(const CompileOptions& options) {
  const char* setting = std::getenv("MONTEGRAD_DEVICE");  // NOLINT(concurrency-mt-unsafe): the library never changes it
  const std::string_view name = setting != nullptr ? setting : "";
  if (options.device != Device::automatic || name.empty()) return options.device;
  if (name == "cpu" || name == "gpu") return name == "cpu" ? Device::cpu : Device::gpu;
  throw Error(
      fmt::format("MONTEGRAD_DEVICE is \"{}\"; it must be cpu or gpu. Unset it to let the library choose.", name));
}

std::unique_ptr<Plans> plans_on(Device device, const TracedModel& traced, CompileOptions options) {
  options.device = device;
  return std::make_unique<Plans>(traced, options);
}

}  // namespace

Engines::Engines(const TracedModel& traced, const CompileOptions& options) {
  const Device device = device_for(options);
  if (device == Device::automatic) {
    try_gpu(traced, options);
  } else {
    main_ = plans_on(device, traced, options);
  }
  if (!main().build().note.empty()) notes.push_back(main().build().note);
}

void Engines::try_gpu(const TracedModel& traced, const CompileOptions& options) {
  bool is_mistake = false;
  try {
    main_ = plans_on(Device::gpu, traced, options);
  } catch (const cuda::NoGpu&) {  // NOLINT(bugprone-empty-catch): on such a machine the CPU needs no explaining
  } catch (const Error& error) {
    notes.push_back(std::string("The GPU was not used. ") + error.what());
    is_mistake = dynamic_cast<const cuda::BadGpuIndex*>(&error) != nullptr;
  }
  if (!main_) {
    main_ = plans_on(Device::cpu, traced, options);
    if (is_mistake) main_->warn_in_every_run(notes.back());
    return;
  }
  for_small_runs_ = plans_on(Device::cpu, traced, options);
  gpu_from_ = samples_worth_a_gpu(*main_, *for_small_runs_, false);
  steps_on_gpu_from_ = samples_worth_a_gpu(*main_, *for_small_runs_, true);
  if (std::max(gpu_from_, steps_on_gpu_from_) == 1) return;
  notes.push_back(
      fmt::format("A run of fewer than {} samples, or a training step of fewer than {}, is too small to gain from it, "
                  "and goes to the {}.",
                  gpu_from_, steps_on_gpu_from_, for_small_runs_->first().build().executable->device_name()));
}

}  // namespace montegrad::detail
