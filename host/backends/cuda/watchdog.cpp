#include "host/backends/cuda/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/backends/cuda/speed.hpp"
#include "kernels/cuda/launch.hpp"

namespace montegrad::cuda {
namespace {

constexpr double aim = 0.1;  // seconds

}  // namespace

void require_short_sample(double seconds) {
  if (seconds <= 10 * aim) return;
  throw Error(fmt::format(
      "One sample would take about {:.2g} s on this GPU, whose watchdog ends a launch after as little as 2 s. Use "
      "Device::cpu, or a GPU that drives no display.",
      seconds));
}

Pace::Pace(const Card& card, const ir::Work& work, bool is_double) {
  require_short_sample(work.least * speed::lone_instruction_seconds);
  const double instructions = aim * card.processors * speed::processor_instructions_per_second;
  // With fewer than a warp for each scheduler, a launch is no shorter.
  fewest_ = 4.0 * kernels::cuda::warp_size * card.processors;
  most_ = std::max(fewest_, instructions / work.least);
  constexpr double slowest_double = 64;  // on cards that are made for displays
  samples_ = std::max(fewest_, instructions / work.most / (is_double ? slowest_double : 1));
}

void Pace::observe(std::uint64_t samples, double seconds) {
  const double affordable = static_cast<double>(samples) * std::min(aim / seconds, 4.0);
  samples_ = std::clamp(seconds > aim ? affordable : std::max(samples_, affordable), fewest_, most_);
}

}  // namespace montegrad::cuda
