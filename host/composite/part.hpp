#pragma once

#include "host/composite/survey.hpp"
#include "host/engine/engines.hpp"

namespace montegrad::composite {

using engine::Snapshots;
using Snapshot = detail::InputState::Snapshot;

inline Snapshot snapshot_of(std::vector<double> values) {
  return std::make_shared<const std::vector<double>>(std::move(values));
}

/// One run of an engine over all the samples.
struct Pass {
  detail::Engine* engine = nullptr;
  engine::Partition partition;
  Snapshots inputs;
};

/// Some results, compiled as a model of their own, with their own estimators. Their elements are its rows. Its cost is
/// the sum of the rows, each times a weight that is an input.
class Part {
 public:
  struct Spec {
    std::vector<Result> results;
    ir::Flags is_param;  // by input
    /// If it is not empty, the part's gradient is the Hessian times this.
    passes::Step along;
    /// It gives only the sum of the rows.
    bool is_summed = false;
    bool has_controls = false;
  };
  Part(const Survey& survey, Spec spec);

  const std::vector<Result>& results() const { return spec_.results; }
  const passes::PreparedGraph& model() const { return traced_.model; }
  bool is_weighted() const { return traced_.is_weighted; }
  /// Whether one pass forward would be faster than one backward for each row.
  bool is_better_forward() const;
  /// Call it once, before the rest.
  void compile();

  const std::shared_ptr<detail::Engines>& engines() const { return engines_; }
  /// Each row takes its own, unless the part goes forward or is summed.
  int passes() const { return traced_.model.forward_weights != none || spec_.is_summed ? 1 : rows(); }
  int rows() const { return static_cast<int>(first_columns_.size()); }
  /// In the run's table.
  int first_column(int row) const { return first_columns_[row]; }

  /// `inputs` are those of the survey's trace.
  Pass pass(int number, const Snapshots& inputs, std::uint64_t samples, int least_columns = 0) const;
  /// Runs a pass here and now.
  engine::Reporter::Measured run(const Pass& pass, const RunOptions& options) const;

  /// A column of a pass's batch means.
  struct Entry {
    int row = 0;
    int input = none;  // that it is the derivative in, or `none` for the value
    int element = 0;
    int column = 0;
  };
  void for_each_entry(int pass_number, const std::function<void(const Entry&)>& visit) const;

  /// Returns `work()`. An Error that it throws also names the results.
  template <class Work>
  auto blamed(Work work) const try {
    return work();
  } catch (const Error& error) {
    blame(error);
  }
  /// Such as "output calls and output puts", or nothing for the objective.
  std::string name() const;

 private:
  CompileOptions options_for(const Survey& survey) const;
  detail::TracedModel select(const Survey& survey);
  std::vector<int> moving_inputs() const;
  [[noreturn]] void blame(const Error& error) const;

  Spec spec_;
  CompileOptions options_;
  std::vector<int> first_columns_;
  int weights_ = none;
  detail::TracedModel traced_;
  std::shared_ptr<detail::Engines> engines_;
};

}  // namespace montegrad::composite
