#pragma once

#include "host/composite/composite.hpp"
#include "host/composite/quantile_search.hpp"

namespace montegrad::composite {

/// One run of a Composite, as a series of stages: any histograms, and then the results. The caller sums the passes of
/// each stage, here or in shares, and has the Turn.
class Run {
 public:
  /// All that the last stage needs from those before it.
  struct Settled {
    RunOptions options;  // with no callback
    Snapshots inputs;
    std::vector<std::string> warnings;
  };

  /// Reads the inputs, and makes the short pilot runs that need no sharing.
  Run(detail::Composite& composite, const RunOptions& options);
  /// Starts at the last stage.
  Run(detail::Composite& composite, Settled settled);

  bool is_last_stage() const { return sample_counts_.empty(); }
  const Settled& settled() const { return settled_; }

  int passes() const { return static_cast<int>(jobs_.size()); }
  /// Those of this stage.
  RunOptions options() const;
  /// Calls `sum` on the pass, which it must start and sum, and takes in the totals.
  void take(int number, const std::function<void(const Pass&)>& sum);
  /// Calls `work` on the pass, and names its results in any Error.
  void with_pass(int number, const std::function<void(const Pass&)>& work) const;
  /// Once every pass is taken. It gives the estimate after the last stage.
  std::optional<Estimate> end_stage();

  /// Runs the stages here, all of them or all but the last. Returns the samples' worth of work that was done if the
  /// callback stopped it.
  std::optional<std::uint64_t> run_here(const std::function<bool(const Progress&)>& on_progress, bool to_the_end);
  Estimate finish();

 private:
  struct Job {
    const Part* part;
    int number;
    const Direction* direction;
  };

  Pass pass(int number) const;
  void find_centres(const Part& part);
  void plan_histograms(bool is_new_count);
  void plan_results();
  void add_to_table(const Job& job, const statistics::BatchMeans& means);

  detail::Composite& composite_;
  Settled settled_;
  std::vector<QuantileSearch> searches_;
  std::vector<std::uint64_t> sample_counts_;  // of the histograms to come, the next one last
  int least_columns_ = 0;
  std::vector<Job> jobs_;
  std::shared_ptr<detail::ResultTable> table_;
  bool has_bent_coins_ = false;
};

/// How far a stage has got, in samples' worth of work.
Progress progress_of(const Progress& in_pass, int number, int passes);

/// A whole run on this machine.
Estimate estimate(detail::Composite& composite, const RunOptions& options);

}  // namespace montegrad::composite
