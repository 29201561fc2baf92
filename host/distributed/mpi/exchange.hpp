// The one collective that everything is built from. A rank that has failed takes part all the same, with its error in
// place of its message, which is why no rank is left waiting.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/distributed/mpi/communicator.hpp"

namespace montegrad::mpi {

/// Every rank's result of `work`, by rank. If it threw on any, this throws the same Error on all. It takes two of MPI's
/// collectives, or one if every result is empty.
std::vector<std::string> exchange(const Communicator& communicator, const std::function<std::string()>& work);

}  // namespace montegrad::mpi
