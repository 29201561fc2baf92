// What is assumed of a GPU before it has run anything. These are estimates from instruction counts and published
// latencies, not measurements. An instruction is one unit of ir::Work.
#pragma once

namespace montegrad::cuda::speed {

/// To launch the kernel and the reduction, and to copy the totals back.
constexpr double launch_seconds = 25e-6;
/// To start an instruction of an array program, where several share each launch.
constexpr double array_instruction_seconds = 0.6e-6;
/// In a warp that has its scheduler to itself, and so waits for each result.
constexpr double lone_instruction_seconds = 6e-9;
/// Over all the lanes of one multiprocessor that is full: a third of its peak.
constexpr double processor_instructions_per_second = 64e9;
/// The same over a card of about 100.
constexpr double card_instructions_per_second = 100 * processor_instructions_per_second;

}  // namespace montegrad::cuda::speed
