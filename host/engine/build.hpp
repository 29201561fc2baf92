#pragma once

#include <optional>

#include "host/backends/arrays/executable.hpp"
#include "host/passes/pipeline.hpp"

namespace montegrad::engine {

enum class Plan : std::uint8_t {
  lanes,   // each sample has a lane of a tile or a warp, and runs the whole model there
  arrays,  // each operation is spread over every sample, loop step and element
};

/// A model, differentiated and compiled for one device.
struct Build {
  Device device = Device::cpu;
  std::vector<passes::Output> outputs;
  passes::BaselineHooks hooks;
  std::unique_ptr<const ir::Schedule> schedule;
  std::unique_ptr<backend::Executable> executable;
  std::string note;                            // what a user should know of it, if anything
  backend::ArrayExecutable* arrays = nullptr;  // the executable, under that plan
  std::optional<int> gpu_index;
};

/// Device::automatic is the CPU here; Engines makes that choice.
Build build(const passes::PreparedGraph& model, const CompileOptions& options, Plan plan);

const backend::ArrayHabits& habits_of(Device device);

std::string cuda_source(const passes::PreparedGraph& model);

}  // namespace montegrad::engine
