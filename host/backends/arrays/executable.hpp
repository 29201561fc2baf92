// The sample stage as array programs, on any machine.
#pragma once

#include "host/arrays/stages.hpp"
#include "host/backends/backend.hpp"

namespace montegrad::backend {

/// How a device likes to run arrays. It fixes the rounding, so it must be the same for all devices of a kind.
struct ArrayHabits {
  arrays::Blocking blocking;
  double tile_elements = 0;  // the most scratch for the samples of one call
  /// The most samples in a call, and in one that has a recurrence.
  std::uint64_t longest_tile = 0, recurrent_tile = 0;
  // Rough times: to start an instruction, for a unit of ir::Work, and to hand on one total.
  double instruction_seconds = 0, work_seconds = 0, total_seconds = 0;
};

/// The samples that one call takes, and that one row of totals takes, if a batch is long enough for them.
struct ArrayLengths {
  ArrayLengths(const arrays::Demand& demand, int row_width, const ArrayHabits& habits);
  std::uint64_t tile, leaf;
};

class ArrayExecutable : public Executable {
 public:
  /// Throws if even the fewest samples need too much memory.
  ArrayExecutable(const ir::Schedule& schedule, std::unique_ptr<arrays::Machine> machine, const ArrayHabits& habits);

  /// All three stages are there, so there is nothing to bind.
  arrays::Stages& stages() { return stages_; }
  void bind(ir::Id /*uniform*/, std::span<const double> /*values*/) override {}

  std::string device_name() const override { return name_; }
  Grain grain(std::uint64_t samples, std::uint64_t batch) const override;
  Sums run(const kernels::Slice& slice, const Resources& resources) override;

  /// The first half of `run`. It writes a row of `row_step` for each segment, and the cost of each sample.
  void start(const kernels::Slice& slice, int threads, double* rows, arrays::Size row_step, double* costs);

 private:
  arrays::Stages stages_;
  std::string name_;
  arrays::Demand demand_;
  ArrayLengths lengths_;
  bool has_long_instructions_;
  arrays::Memory memory_;
};

/// Adds each sample's cost, in order, to its batch's column of its segment's row.
void add_batch_costs(const kernels::Slice& slice, std::span<const double> costs, double* first_column,
                     arrays::Size row_step);

}  // namespace montegrad::backend
