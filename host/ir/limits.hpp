// Limits that keep a mistaken model from exhausting the machine. docs/errors.md states them for users.
#pragma once

#include <cstdint>

namespace montegrad::ir::limits {

constexpr int traced_operations = 500'000;
constexpr int derived_operations = 4'000'000;  // after differentiation
constexpr int gpu_operations = 20'000;         // NVRTC takes minutes beyond this
constexpr int loop_depth = 16;
constexpr int array_length = 1 << 28;
constexpr int gradient_components = 1 << 24;
constexpr std::int64_t cpu_bytes_per_sample = std::int64_t{12} << 20;  // tape and arrays, in a lane
constexpr std::int64_t gpu_bytes_per_sample = std::int64_t{384} << 10;
constexpr std::int64_t array_bytes = std::int64_t{4} << 30;     // the same as arrays, for the samples that run together
constexpr std::int64_t hoisted_values = std::int64_t{1} << 29;  // computed from inputs alone, tape included
constexpr int enumerated_combinations = 65'536;
constexpr int hessian_rows = 256;       // a Solver's too
constexpr int contrasts = 64;           // each replays the model twice
constexpr int contrasted_steps = 4096;  // of which a sample picks one
constexpr int draws_in_a_group = 4096;
constexpr int bridged_steps = 65'536;
constexpr int sobol_dimensions = 1024;
constexpr std::uint64_t samples = std::uint64_t{1} << 62;

}  // namespace montegrad::ir::limits
