// The optional component montegrad::mpi: one run across the ranks of a communicator.
//
// Every call here is collective, and every rank gets the same result, or the same Error. On one kind of device that
// result has the same bits for any number of ranks.
#pragma once

#include <mpi.h>

#include <functional>

#include "montegrad/montegrad.hpp"

namespace MONTEGRAD_API montegrad {
namespace mpi {

class Program {
 public:
  /// The ranks must agree on the model, the inputs' values, the sample count and the seed. `on_progress` follows this
  /// rank's share, and stopping it is an error on every rank.
  Estimate estimate(const RunOptions& options = {}) const;
  /// This rank's own program.
  const montegrad::Program& local() const { return local_; }

 private:
  friend detail::Access;
  Program(montegrad::Program local, MPI_Comm communicator, int threads)
      : local_(std::move(local)), communicator_(communicator), threads_(threads) {}
  montegrad::Program local_;
  MPI_Comm communicator_;
  int threads_;
};

}  // namespace mpi

namespace detail {
mpi::Program compile_on_ranks(MPI_Comm communicator, const std::function<void()>& model, CompileOptions options);
}  // namespace detail

namespace mpi {

/// Unless `gpu_index` is set or the thread has a current GPU, the job's ranks on a machine take its GPUs in turn; on
/// the CPU they share its cores. MPI must be running, and the communicator must outlive the program.
template <class Model>
Program compile(MPI_Comm communicator, Model&& model, const CompileOptions& options = {}) {
  return detail::compile_on_ranks(communicator, detail::as_costs(model), options);
}

/// If `on_step` returns false or throws on any rank, training ends on all of them.
History minimize(const Program& program, const TrainOptions& options = {});
History maximize(const Program& program, const TrainOptions& options = {});

/// Its `run`, `save` and `load` are collective. Rank 0 writes a checkpoint, and every rank must be able to read it.
Trainer trainer(const Program& program, Goal goal, const TrainOptions& options = {});

/// vi::fit, with each step's samples shared out.
vi::Fit fit(MPI_Comm communicator, const std::function<void(vi::Model&)>& model, const vi::FitOptions& options = {},
            Place place = Place::current());

}  // namespace mpi
}  // namespace MONTEGRAD_API montegrad
