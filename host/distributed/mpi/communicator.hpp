#pragma once

#include <mpi.h>

namespace montegrad::mpi {

/// Throws unless an MPI call succeeded.
void check(int status, const char* call);

/// The use of the caller's communicator for one call of ours. While it lasts, a failed MPI call returns, so that it can
/// become an Error, and does not end the job.
class Communicator {
 public:
  /// Throws unless MPI is running, this thread may call it, and the communicator is a single group of ranks.
  explicit Communicator(MPI_Comm borrowed);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  MPI_Comm handle;
  int rank = 0;
  int ranks = 0;

 private:
  MPI_Errhandler callers_handler_ = MPI_ERRHANDLER_NULL;
};

/// Whether MPI was started for a process that has other threads.
bool allows_threads();

/// A rank among all those of the job on its machine, whichever communicators they are in. It is collective.
struct PlaceOnMachine {
  explicit PlaceOnMachine(const Communicator& communicator);

  int rank = 0;
  int ranks = 0;
};

}  // namespace montegrad::mpi
