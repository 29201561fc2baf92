#pragma once

/// The shared library exports only what is declared in a namespace with this mark.
#define MONTEGRAD_API [[gnu::visibility("default")]]

// What the public classes point to. They are declared outside the mark, so that their members stay hidden.
namespace montegrad::detail {
class AverageState;
class Composite;
class Engines;
struct EstimateState;
class ExternalEngine;
struct FitState;
struct InputState;
class ModelRun;
class OptimizerState;
struct OutputState;
struct ShareState;
struct SolutionState;
class Training;
}  // namespace montegrad::detail
