#include "host/common/access.hpp"
#include "host/distributed/mpi/communicator.hpp"
#include "montegrad/mpi.hpp"

namespace montegrad {
namespace {

using detail::Access;

/// It is a copy, since a callback may replace or destroy the program.
ranks::Joined joined(const mpi::Program& program) {
  return {program.local(), mpi::connect_through(Access::communicator(program)), Access::threads(program)};
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): the signature is released
mpi::Program detail::compile_on_ranks(MPI_Comm communicator, const std::function<void()>& model,
                                      CompileOptions options) {
  const ranks::Joined made =
      ranks::compile(mpi::connect_through(communicator), mpi::neighbours_in(communicator), model, options);
  return Access::make<mpi::Program>(made.local, communicator, made.threads);
}
// NOLINTEND(performance-unnecessary-value-param)

Estimate mpi::Program::estimate(const RunOptions& options) const { return ranks::estimate(joined(*this), options); }

History mpi::minimize(const Program& program, const TrainOptions& options) {
  return ranks::train(joined(program), options, Goal::minimize);
}
History mpi::maximize(const Program& program, const TrainOptions& options) {
  return ranks::train(joined(program), options, Goal::maximize);
}
Trainer mpi::trainer(const Program& program, Goal goal, const TrainOptions& options) {
  return ranks::trainer(joined(program), options, goal);
}

vi::Fit mpi::fit(MPI_Comm communicator, const std::function<void(vi::Model&)>& model, const vi::FitOptions& options,
                 Place place) {
  return ranks::fit(connect_through(communicator), neighbours_in(communicator), model, options, place);
}

}  // namespace montegrad
