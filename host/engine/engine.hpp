#pragma once

#include <atomic>
#include <mutex>

#include "host/common/memory.hpp"
#include "host/engine/fingerprints.hpp"
#include "host/engine/reporter.hpp"
#include "host/engine/speeds.hpp"

namespace montegrad::detail {

/// A compiled model, and the steps of running it. The public entry points put these steps together.
class Engine {
 public:
  Engine(TracedModel traced, const CompileOptions& options, engine::Plan plan = engine::Plan::lanes);

  /// Holds the engine for one run. Other threads wait; a callback of this run that starts another gets an Error.
  class Turn {
   public:
    explicit Turn(Engine& engine);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { engine_.running_in_ = 0; }

   private:
    Engine& engine_;
    std::unique_lock<std::recursive_timed_mutex> lock_;
  };

  /// The most numbers that it keeps for a batch.
  int columns() const { return std::max(reporter_.columns(), build_.schedule->symbols().row_width()); }
  /// `max_segment` may shorten the device's own. Engines that are given the same `least_columns`, of at least their
  /// own, have the same batches.
  engine::Partition partition(const engine::Run& run, std::uint64_t max_segment = ~std::uint64_t{0},
                              int least_columns = 0) const;
  /// The current values of the inputs, the library's own included.
  engine::Snapshots read_inputs(const engine::Partition& partition) const;
  /// Computes what depends on the inputs alone, and empties `sums()`.
  void start(const engine::Partition& partition, const engine::Snapshots& inputs, const RunOptions& options);
  /// Adds a slice of whole segments to `sums()`.
  void run(const kernels::Slice& slice, const backend::Resources& resources);
  /// Runs all of it, unless the progress callback stops it. Returns the sample that it got to.
  std::uint64_t run_share(const engine::Partition::Bounds& share, const RunOptions& options);
  Estimate finish(std::uint64_t samples_done, const RunOptions& options);
  /// The same. Unless it `learns`, it leaves any moving average alone.
  EstimateState finish_state(std::uint64_t samples_done, std::uint64_t seed, bool learns, bool is_step = false);
  engine::Reporter::Pooled finish_pooled(std::uint64_t seed, bool learns);
  engine::Reporter::Measured measure(std::uint64_t seed) { return reporter_.measure(sums_, seed, average_.get()); }
  /// All of the above, for one whole run.
  Estimate estimate(const RunOptions& options);

  /// Those of the last start.
  const engine::Partition& current() const { return current_; }
  const engine::Snapshots& inputs() const { return hoisted_.inputs(); }

  int number_of(const InputState& input) const;
  /// Makes the next start send them again.
  void forget_parameters() { hoisted_.forget_parameters(); }

  const std::shared_ptr<AverageState>& average() const { return average_; }
  engine::BatchSums& sums() { return sums_; }
  engine::Reporter& reporter() { return reporter_; }
  const passes::PreparedGraph& model() const { return traced_.model; }
  const engine::Build& build() const { return build_; }
  engine::Fingerprints& fingerprints() { return fingerprints_; }

 private:
  /// As far as the last slice shows. It is 0 if that had other threads.
  std::uint64_t samples_in_a_beat(int threads) const;

  struct Pace {
    double samples = 0;
    int threads = 0;
  } pace_;
  TracedModel traced_;
  engine::Build build_;
  engine::Hoisted hoisted_;
  engine::Reporter reporter_;
  engine::Partition current_;
  engine::BatchSums sums_;
  std::shared_ptr<AverageState> average_;
  engine::Fingerprints fingerprints_;
  std::recursive_timed_mutex mutex_;
  std::atomic<int> running_in_ = 0;  // a process
};

}  // namespace montegrad::detail
