#pragma once

#include "host/backend.hpp"
#include "host/gradient/pipeline.hpp"

namespace montegrad::run {

/// A model, differentiated and compiled for one device.
struct Build {
  Device device = Device::cpu;
  std::vector<gradient::Output> outputs;
  gradient::BaselineHooks hooks;
  std::unique_ptr<const ir::Schedule> schedule;
  std::unique_ptr<backend::Executable> executable;
  std::string note;  // what a user should know of it, if anything
};

/// Device::automatic is the CPU here; Engines makes that choice.
Build build(const gradient::Analysed& model, const CompileOptions& options);

std::string cuda_source(const gradient::Analysed& model);

}  // namespace montegrad::run
