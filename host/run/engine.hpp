#pragma once

#include <mutex>

#include "host/run/fingerprints.hpp"
#include "host/run/reporter.hpp"

namespace montegrad::detail {

/// A traced and analysed model.
struct Prepared {
  Prepared(const std::function<void()>& traced, const CompileOptions& options, bool padding_is_real = true);

  trace::Inputs inputs;
  gradient::Analysed model;
};

/// A compiled model, and the steps of running it. The public entry points put these steps together.
class Engine {
 public:
  Engine(Prepared prepared, const CompileOptions& options);

  /// Holds the engine for one run. Other threads wait; a callback of this run that starts another gets an Error.
  class Turn {
   public:
    explicit Turn(Engine& engine);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { engine_.is_running_ = false; }

   private:
    Engine& engine_;
    std::scoped_lock<std::recursive_mutex> lock_;
  };

  /// `max_segment` may shorten the device's own.
  run::Partition partition(std::uint64_t samples, std::uint64_t max_segment = ~std::uint64_t{0}) const;
  /// The current values of the inputs, the library's own included.
  run::Snapshots read_inputs(const run::Partition& partition) const;
  /// Computes what depends on the inputs alone, and empties `sums()`.
  void start(const run::Partition& partition, const run::Snapshots& inputs);
  /// Adds a slice of whole segments to `sums()`.
  void run(const kernels::Slice& slice, const backend::Resources& resources);
  /// Runs all of it, unless the progress callback stops it. Returns the sample that it got to.
  std::uint64_t run_range(const run::Partition::Range& range, const RunOptions& options);
  Estimate finish(std::uint64_t samples_done, std::uint64_t seed);
  /// All of the above, for one whole run.
  Estimate estimate(const RunOptions& options);

  run::BatchSums& sums() { return sums_; }
  run::Reporter& reporter() { return reporter_; }
  const gradient::Analysed& model() const { return model_; }
  const run::Build& build() const { return build_; }
  run::Fingerprints& fingerprints() { return fingerprints_; }

 private:
  trace::Inputs inputs_;
  gradient::Analysed model_;
  run::Build build_;
  run::Hoisted hoisted_;
  run::Reporter reporter_;
  run::BatchSums sums_;
  std::shared_ptr<AverageState> average_;
  run::Fingerprints fingerprints_;
  std::recursive_mutex mutex_;
  bool is_running_ = false;
};

}  // namespace montegrad::detail
