// All the calls of MPI.
#pragma once

#include <mpi.h>

#include "host/distributed/ranks/together.hpp"

namespace montegrad::mpi {

/// Its gather takes two of MPI's collectives, or one if every message is empty.
ranks::Connect connect_through(MPI_Comm communicator);

/// It is collective.
ranks::Neighbours neighbours_in(MPI_Comm communicator);

}  // namespace montegrad::mpi
