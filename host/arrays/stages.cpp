#include "host/arrays/stages.hpp"

namespace montegrad::arrays {
namespace {

template <class Key, class Make>
Loaded& find_or_load(std::map<Key, std::unique_ptr<Loaded>>& loaded, const Key& key, Machine& machine, Make make) {
  constexpr std::size_t most_kept = 32;
  if (const auto found = loaded.find(key); found != loaded.end()) return *found->second;
  std::unique_ptr<Loaded> made = machine.load(make());
  if (loaded.size() == most_kept) loaded.clear();
  return *(loaded[key] = std::move(made));
}

}  // namespace

Stages::Stages(const ir::Schedule& schedule, std::unique_ptr<Machine> machine, const Blocking& blocking, Reader reader)
    : lowering_(schedule, blocking, reader), machine_(std::move(machine)) {}

void Stages::run_stage(std::optional<std::uint64_t> changed, int threads) {
  if (changed == 0) return;
  find_or_load(run_stages_, changed, *machine_, [&] { return lowering_.run_stage(changed); }).run({.threads = threads});
}

void Stages::sample_stage(const Tile& tile, const Call& call) {
  find_or_load(sample_stages_, tile, *machine_, [&] { return lowering_.sample_stage(tile); }).run(call);
}

void Stages::batch_stage(const Call& call) {
  if (!batch_stage_) batch_stage_ = machine_->load(lowering_.batch_stage());
  batch_stage_->run(call);
}

}  // namespace montegrad::arrays
