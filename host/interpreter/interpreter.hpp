#pragma once

#include <functional>
#include <optional>
#include <span>

#include "host/ir/schedule.hpp"

namespace montegrad {

/// The definition of what a graph computes: scalar, in double precision, one node at a time. It runs a few lanes in
/// lockstep, which are the samples of one group or, in the batch stage, the batches. Every device relies on it: for the
/// run stage, for a wide batch stage, and to replay a failed sample. Device::reference runs the samples on it too.
class Interpreter {
 public:
  explicit Interpreter(const ir::Schedule& schedule);

  void set(ir::Id id, std::span<const double> values) { values_[id].assign(values.begin(), values.end()); }
  void run(ir::Id id);
  void run(std::span<const ir::Id> nodes);
  std::span<const double> value(ir::Id id, int lane = 0) const;

  int lanes = 1;
  kernels::Slice slice;
  kernels::u64 first_sample = 0;
  double* totals = nullptr;  // the row that samples add to
  /// In the batch stage, each lane's row and what it is multiplied by.
  const double *batch_totals = nullptr, *weights = nullptr;
  kernels::u64 fault = kernels::no_fault;

  /// For replaying a failed check: the value that it shows, the first time that it fails in one sample.
  struct Watch {
    int check = ir::none;
    kernels::u64 sample = 0;
    bool round_to_float = false;
    std::optional<double> shown;
  } watch;
  /// Sees each node once it has run, and may change its values, which are lane by lane. An effect has none.
  std::function<void(ir::Id, std::span<double>)> observer;

 private:
  void run_loop(ir::LoopId id);
  void compute(ir::Id id, int lane, std::span<double> out);
  void compute_array(const ir::Node& node, int lane, std::span<double> out) const;
  void make_effect(const ir::Node& node, int lane);
  double noise(const ir::Node& node, int lane, int element) const;
  bool is_counted(int lane) const { return first_sample + lane >= slice.begin && first_sample + lane < slice.end; }
  int integer(ir::Id id, int lane) const { return static_cast<int>(value(id, lane)[0]); }
  int lanes_of(ir::Id id) const { return s_.stage[id] == ir::Stage::run ? 1 : lanes; }

  const ir::Schedule& s_;
  std::vector<std::vector<double>> values_;  // lane by lane
  std::vector<std::vector<double>> tapes_;   // step by step
};

}  // namespace montegrad
