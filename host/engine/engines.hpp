// Which device a program runs on.
#pragma once

#include "host/engine/plans.hpp"

namespace montegrad::detail {

/// What the copies of a Program share: the plans for its device and, if Device::automatic took a GPU, the CPU's too,
/// for the runs that are too small for it.
class Engines {
 public:
  Engines(const TracedModel& traced, const CompileOptions& options);

  /// Its Turn covers them all.
  Engine& main() { return main_->first(); }
  /// It depends on the model and the run alone, so all the shares of a run agree.
  Engine& for_run(const engine::Run& run) {
    return on(run.samples < (run.is_step ? steps_on_gpu_from_ : gpu_from_) ? Device::cpu : Device::gpu).for_run(run);
  }
  /// That device's plans, if the program has them, and otherwise the ones that it has.
  Plans& on(Device device) { return for_small_runs_ && device == Device::cpu ? *for_small_runs_ : *main_; }

  /// Where runs go, and why not elsewhere.
  std::vector<std::string> notes;

 private:
  void try_gpu(const TracedModel& traced, const CompileOptions& options);

  std::unique_ptr<Plans> main_, for_small_runs_;
  std::uint64_t gpu_from_ = 0, steps_on_gpu_from_ = 0;
};

}  // namespace montegrad::detail
