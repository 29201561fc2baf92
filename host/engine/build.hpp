#pragma once

#include "host/backends/backend.hpp"
#include "host/passes/pipeline.hpp"

namespace montegrad::engine {

/// A model, differentiated and compiled for one device.
struct Build {
  Device device = Device::cpu;
  std::vector<passes::Output> outputs;
  passes::BaselineHooks hooks;
  std::unique_ptr<const ir::Schedule> schedule;
  std::unique_ptr<backend::Executable> executable;
  std::string note;  // what a user should know of it, if anything
};

/// Device::automatic is the CPU here; Engines makes that choice.
Build build(const passes::PreparedGraph& model, const CompileOptions& options);

std::string cuda_source(const passes::PreparedGraph& model);

}  // namespace montegrad::engine
