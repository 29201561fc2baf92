#include "host/distributed/mpi/exchange.hpp"

#include <cstdint>
#include <limits>
#include <numeric>

#include "montegrad/error.hpp"

namespace montegrad::mpi {

std::vector<std::string> exchange(const Communicator& communicator, const std::function<std::string()>& work) {
  constexpr char succeeded = '+';
  constexpr char failed = '!';
  std::string own;
  try {
    own = work();
    if (!own.empty()) own += succeeded;
  } catch (const std::exception& error) {
    own = error.what() + std::string(1, failed);
  } catch (...) {
    own = std::string("it threw something that is not a std::exception.") + failed;
  }

  const int ranks = communicator.ranks;
  const std::uint64_t own_size = own.size();
  std::vector<std::uint64_t> all_sizes(ranks);
  check(MPI_Allgather(&own_size, 1, MPI_UINT64_T, all_sizes.data(), 1, MPI_UINT64_T, communicator.handle),
        "MPI_Allgather");
  const std::uint64_t total = std::reduce(all_sizes.begin(), all_sizes.end());
  std::vector<std::string> results(ranks);
  if (total == 0) return results;
  if (total > std::numeric_limits<int>::max()) {
    throw Error("The ranks' totals come to " + std::to_string(total) +
                " bytes; the limit is 2 GiB. Use fewer ranks or parameters.");
  }
  const std::vector<int> sizes(all_sizes.begin(), all_sizes.end());
  std::vector<int> offsets(ranks);
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  std::string all(total, '\0');
  check(MPI_Allgatherv(own.data(), static_cast<int>(own_size), MPI_BYTE, all.data(), sizes.data(), offsets.data(),
                       MPI_BYTE, communicator.handle),
        "MPI_Allgatherv");

  for (int rank = 0; rank < ranks; ++rank) {
    if (sizes[rank] == 0) continue;
    results[rank] = all.substr(offsets[rank], sizes[rank] - 1);
    if (all[offsets[rank] + sizes[rank] - 1] == failed)
      throw Error("On rank " + std::to_string(rank) + ": " + results[rank]);
  }
  return results;
}

}  // namespace montegrad::mpi
