// Which device a program runs on.
#pragma once

#include <optional>

#include "host/engine/engine.hpp"

namespace montegrad::detail {

/// What the copies of a Program share: an engine for its device and, if Device::automatic took a GPU, another for the
/// runs that are too small for it.
class Engines {
 public:
  Engines(const TracedModel& traced, const CompileOptions& options);

  /// Its Turn covers both.
  Engine& main() { return *main_; }
  /// It depends on the model and this count alone, so all the shares of a run agree.
  Engine& for_run(std::uint64_t samples) { return samples < gpu_from_ ? *for_small_runs_ : *main_; }
  Engine& on(Device device) { return for_small_runs_ && device == Device::cpu ? *for_small_runs_ : *main_; }

  /// Where runs go, and why not elsewhere.
  std::vector<std::string> notes;

 private:
  void try_gpu(const TracedModel& traced, const CompileOptions& options);

  std::unique_ptr<Engine> main_, for_small_runs_;
  std::uint64_t gpu_from_ = 0;
};

}  // namespace montegrad::detail
