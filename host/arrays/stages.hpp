#pragma once

#include <optional>

#include "host/arrays/lower.hpp"
#include "host/arrays/machine.hpp"

namespace montegrad::arrays {

/// A schedule's three stages on one machine. Each form of a stage is compiled when it is first needed.
class Stages {
 public:
  Stages(const ir::Schedule& schedule, std::unique_ptr<Machine> machine, const Blocking& blocking, Reader reader);

  Machine& machine() { return *machine_; }
  const Lowering& lowering() const { return lowering_; }

  /// Recomputes what depends on the inputs in `changed` (see ir::bit_of_input), or else everything.
  void run_stage(std::optional<std::uint64_t> changed, int threads);
  void sample_stage(const Tile& tile, const Call& call);
  void batch_stage(const Call& call);

 private:
  const Lowering lowering_;
  std::unique_ptr<Machine> machine_;
  std::map<std::optional<std::uint64_t>, std::unique_ptr<Loaded>> run_stages_;
  std::map<Tile, std::unique_ptr<Loaded>> sample_stages_;
  std::unique_ptr<Loaded> batch_stage_;
};

}  // namespace montegrad::arrays
