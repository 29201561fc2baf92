#include "host/distributed/mpi/communicator.hpp"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <numeric>

namespace montegrad::mpi {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("{} failed: {}. Check the communicator and the network.", call, text.data()));
}

int ask(int (*query)(int*), const char* call) {
  int answer = 0;
  check(query(&answer), call);
  return answer;
}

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

Communicator::Communicator(MPI_Comm borrowed) : handle(borrowed) {
  if (ask(MPI_Initialized, "MPI_Initialized") == 0)
    throw Error(
        "MPI has not been started; montegrad::mpi needs it. Call MPI_Init_thread with MPI_THREAD_FUNNELED first.");
  if (ask(MPI_Finalized, "MPI_Finalized") != 0)
    throw Error("MPI has been finalised; montegrad::mpi needs it. Call MPI_Finalize after the last run.");
  if (ask(MPI_Query_thread, "MPI_Query_thread") < MPI_THREAD_SERIALIZED &&
      ask(MPI_Is_thread_main, "MPI_Is_thread_main") == 0) {
    throw Error(
        "montegrad::mpi was called from a thread other than the one that started MPI; that needs "
        "MPI_THREAD_SERIALIZED. "
        "Ask MPI_Init_thread for it.");
  }
  if (handle == MPI_COMM_NULL)
    throw Error("The communicator is MPI_COMM_NULL; it must hold this rank. Call montegrad::mpi only on its members.");
  int joins_two_groups = 0;
  check(MPI_Comm_test_inter(handle, &joins_two_groups), "MPI_Comm_test_inter");
  if (joins_two_groups != 0)
    throw Error("The communicator is an intercommunicator; it must be one group of ranks. Use MPI_Intercomm_merge.");
  check(MPI_Comm_rank(handle, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(handle, &ranks), "MPI_Comm_size");
  check(MPI_Comm_get_errhandler(handle, &callers_handler_), "MPI_Comm_get_errhandler");
  check(MPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
}

Communicator::~Communicator() {
  MPI_Comm_set_errhandler(handle, callers_handler_);
  MPI_Errhandler_free(&callers_handler_);
}

std::vector<std::string> gather(const Communicator& communicator, const std::string& own) {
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
  for (int rank = 0; rank < ranks; ++rank) results[rank] = all.substr(offsets[rank], sizes[rank]);
  return results;
}

}  // namespace

ranks::Connect connect_through(MPI_Comm communicator) {
  return [communicator]() -> ranks::Link {
    const auto in_use = std::make_shared<const Communicator>(communicator);
    return {in_use->rank, in_use->ranks, [in_use](const std::string& own) { return gather(*in_use, own); }};
  };
}

ranks::Neighbours neighbours_in(MPI_Comm communicator) {
  const Communicator in_use(communicator);
  ranks::Neighbours found{.allows_threads = ask(MPI_Query_thread, "MPI_Query_thread") >= MPI_THREAD_FUNNELED};
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), "MPI_Comm_split_type");
  check(MPI_Comm_rank(machine, &found.rank), "MPI_Comm_rank");
  check(MPI_Comm_size(machine, &found.ranks), "MPI_Comm_size");
  check(MPI_Comm_free(&machine), "MPI_Comm_free");
  return found;
}

}  // namespace montegrad::mpi
