#pragma once

#include "host/passes/results/results.hpp"
#include "host/statistics/estimate_state.hpp"
#include "host/trace/tracer.hpp"

namespace montegrad::composite {

using ir::none;

/// The costs of a model, or one of its series.
struct Result {
  int series = none;
  /// It is a function of what `across` gives, so no sample computes it.
  bool is_derived = false;
  bool is_noisy = false;
  bool value_only = false;
  int length = 1;
  /// The columns of the run's table for each element, and the first of them all.
  int width = 1, first = 0;
  std::string name;  // for messages
};

/// What a model computes, and where each result goes in a run's table. The objective may be two results, one sampled
/// and one derived, which share their columns.
struct Survey {
  /// Throws if the model or the options make no sense.
  Survey(trace::Trace traced, CompileOptions chosen);

  /// The effects of the trace that make these results, which are all sampled or all derived.
  ir::Flags effects_of(const std::vector<Result>& wanted) const;
  /// The input that stands for this result, if it is a mean.
  int stand_in(const Result& result) const;
  /// Whether the user's baselines, which are guesses at the objective's costs, apply.
  bool has_own_baseline() const { return !has_derived_cost_ && !options.shift_normals; }
  /// Such as "the gradient in vol of output prices[2]".
  std::string describe(int column) const;

  trace::Trace trace;
  CompileOptions options;
  detail::ResultLayout layout;
  /// The objective, the outputs, and then the means that those are derived from.
  std::vector<Result> results;
  bool has_objective = false;
  int reported_columns = 0, columns = 0;
  std::vector<std::string> warnings;

  // By input, and `none` for those that have none.
  std::vector<int> first_component, row_in_hessian;
  std::vector<int> step_input;   // which holds its part of a direction
  std::vector<int> along_input;  // the user's, for a Hessian-vector product

 private:
  void find_stages();
  void list_results();
  void lay_out_parameters();
  void lay_out_second_order();
  void lay_out_columns();
  int number_of(const std::shared_ptr<detail::InputState>& param, const char* option) const;
  bool is_derived(ir::Id effect) const;

  ir::Flags noisy_, after_across_;
  bool has_derived_cost_ = false;
};

}  // namespace montegrad::composite
