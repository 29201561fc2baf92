#pragma once

#include "host/backends/backend.hpp"
#include "host/backends/cpu/batch_stage.hpp"
#include "host/interpreter/interpreter.hpp"
#include "host/trace/input_state.hpp"

namespace montegrad::engine {

using Snapshots = std::vector<detail::InputState::Snapshot>;  // by input

/// The stages that run on the host, in double precision, whatever the device: the values that depend on inputs
/// alone, and the pull-back of each batch's totals through them.
class Hoisted {
 public:
  explicit Hoisted(const ir::Schedule& schedule);

  /// Recomputes, and binds again, only what depends on a changed input. Returns the code of a failed check, or 0.
  int update(const Snapshots& inputs, backend::Executable& executable);
  const Snapshots& inputs() const { return inputs_; }

  /// `columns[k]` is where output k starts in a row of outputs. Call it before any `update`.
  void place_outputs(std::vector<int> columns, bool may_use_simd);
  /// Whether `pull_back` needs its outputs stored by columns, and not by batches.
  bool writes_columns() const { return on_simd_ != nullptr; }
  /// From a row of totals for each batch to its outputs.
  void pull_back(const cpu::BatchRows& rows);

  /// A made-up row of totals, for finding which results are random: pull it back, and see what differs from pulling
  /// back zeros. Columns that no noise reaches are 0. The others are huge, to show beside any constant, and unequal, so
  /// that no two cancel.
  std::vector<double> random_columns() const;

 private:
  const ir::Schedule& s_;
  Interpreter interpreter_;
  std::vector<std::uint64_t> depends_on_;  // bit k stands for every input whose number is k modulo 64
  std::vector<int> output_columns_;
  std::unique_ptr<cpu::BatchStage> on_simd_;
  Snapshots inputs_;
  bool is_current_ = false;
  int batches_at_once_ = 1;
};

}  // namespace montegrad::engine
