#pragma once

#include "host/backend.hpp"
#include "host/cpu/batch_stage.hpp"
#include "host/reference/machine.hpp"
#include "host/trace/input_state.hpp"

namespace montegrad::run {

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

  /// A row of totals that is 0 but in the columns that noise reaches, which hold large values that do not cancel.
  std::vector<double> random_columns() const;

 private:
  const ir::Schedule& s_;
  reference::Machine machine_;
  std::vector<std::uint64_t> depends_on_;  // bit k stands for every input whose number is k modulo 64
  std::vector<int> output_columns_;
  std::unique_ptr<cpu::BatchStage> on_simd_;
  Snapshots inputs_;
  bool is_current_ = false;
  int batches_at_once_ = 1;
};

}  // namespace montegrad::run
