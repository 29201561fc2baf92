#pragma once

#include "host/backends/cpu/batch_stage.hpp"
#include "host/engine/build.hpp"
#include "host/interpreter/interpreter.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad::engine {

using Snapshots = std::vector<detail::InputState::Snapshot>;  // by input

/// The stages that are always in double precision: the values that depend on inputs alone, and the pull-back of each
/// batch's totals through them. A plan of arrays has them on its own machine. For one of lanes they run on the host, as
/// arrays if they are large.
class Hoisted {
 public:
  explicit Hoisted(const Build& build);

  /// Recomputes, and binds again, only what depends on a changed input. Returns the code of a failed check, or 0.
  int update(const Snapshots& inputs, int threads);
  void forget_parameters();
  const Snapshots& inputs() const { return inputs_; }

  /// `columns[k]` is where output k starts in a row of outputs. Call it before any `update`.
  void place_outputs(std::vector<int> columns, bool may_use_simd);
  /// Whether `pull_back` needs its outputs stored by columns, and not by batches.
  bool writes_columns() const { return on_simd_ != nullptr; }
  /// From a row of totals for each batch to its outputs.
  void pull_back(const cpu::BatchRows& rows);
  /// The same for one row, under a plan of arrays, with nothing copied. They last until the next pull-back.
  std::vector<detail::Gradient::Part> pull_back_in_place(std::span<const double> totals, double weight);

  /// A made-up row of totals, for finding which results are random: pull it back, and see what differs from pulling
  /// back zeros. Columns that no noise reaches are 0. The others are huge, to show beside any constant, and unequal, so
  /// that no two cancel.
  std::vector<double> random_columns() const;

 private:
  std::span<const double> value(ir::Id uniform) const;
  std::span<const double> run_batch_arrays(std::span<const double> totals, double weight, int rows);
  void pull_back_as_arrays(const cpu::BatchRows& rows);

  const Build& build_;
  const ir::Schedule& s_;
  Interpreter interpreter_;
  std::unique_ptr<arrays::Stages> own_arrays_;
  arrays::Stages* arrays_ = nullptr;
  arrays::Memory results_;
  int threads_ = 1;
  std::vector<std::uint64_t> inputs_read_;
  std::vector<int> output_columns_;
  std::unique_ptr<cpu::BatchStage> on_simd_;
  Snapshots inputs_;
  bool is_current_ = false;
  int batches_at_once_ = 1;
};

}  // namespace montegrad::engine
