#include "tests/simulator/machine/launch.hpp"

#include "tests/simulator/machine/warp.hpp"

namespace ptxsim {
namespace {

/// Runs each warp as far as it can go, and then again after each barrier. A warp that ends gives its place to the next.
void run_block(Block& block, std::vector<std::unique_ptr<Warp>>& pool, LaunchCost& cost) {
  double slowest = 0;
  const auto advance = [&](Warp& warp) {
    const bool has_ended = warp.advance();
    if (has_ended) {
      cost.total.add(warp.cost());
      slowest = std::max(slowest, warp.cost().serial_clocks());
    }
    return has_ended;
  };

  std::vector<Warp*> waiting;
  for (u32 index = 0; index < cost.warps_per_block; ++index) {
    if (pool.size() == waiting.size()) pool.push_back(std::make_unique<Warp>(block));
    Warp& warp = *pool[waiting.size()];
    warp.start(index);
    if (!advance(warp)) waiting.push_back(&warp);
  }
  while (!waiting.empty()) {
    const u32 time = ++block.clock;
    for (Warp* warp : waiting) warp->pass_barrier(*waiting.front(), time);
    std::erase_if(waiting, [&](Warp* warp) { return advance(*warp); });
  }
  cost.slowest_warp = std::max(cost.slowest_warp, slowest);
  cost.block_clocks += slowest;
}

}  // namespace

LaunchCost run(Launch& launch, GlobalMemory& memory) {
  static u32 clock = 0;
  std::vector<Variable> shared = launch.module->shared;
  if (launch.dynamic_shared_bytes != 0) shared.push_back({dynamic_shared_offset, launch.dynamic_shared_bytes});
  const Region blank_shared(shared);

  Block block{launch, memory, clock, ++clock, Region(launch.module->local), blank_shared};
  LaunchCost cost{.blocks = volume(launch.grid), .warps_per_block = (volume(launch.block) + warp_size - 1) / warp_size};
  std::vector<std::unique_ptr<Warp>> pool;
  for (; block.index < cost.blocks; ++block.index) {
    block.shared = blank_shared;
    run_block(block, pool, cost);
  }
  return cost;
}

}  // namespace ptxsim
