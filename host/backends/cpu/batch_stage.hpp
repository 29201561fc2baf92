#pragma once

#include <memory>
#include <span>

#include "host/ir/schedule.hpp"

namespace montegrad::cpu {

/// Where the batch stage reads and writes.
struct BatchRows {
  std::span<const double> totals;   // a row for each batch
  std::span<const double> weights;  // what turns each row's totals into means
  double* outputs;
  int batch_step, column_step;  // of the outputs
};

/// The batch stage on the SIMD routines, in double, with a lane for each batch.
class BatchStage {
 public:
  /// Null if the stage is too wide for a tile to stay in cache, or reads the run stage's tape.
  /// `columns[k]` is where output k starts in a row of outputs.
  static std::unique_ptr<BatchStage> compile(const ir::Schedule& schedule, std::span<const int> columns);
  ~BatchStage();

  void bind(ir::Id uniform, std::span<const double> values);
  /// The outputs must be stored by columns, with room for a multiple of simd::column_multiple batches.
  void run(const BatchRows& rows);

 private:
  struct State;
  explicit BatchStage(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace montegrad::cpu
