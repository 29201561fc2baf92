#include "host/distributed/mpi/communicator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <initializer_list>

#include "montegrad/error.hpp"

namespace montegrad::mpi {
namespace {

int ask(int (*query)(int*), const char* call) {
  int answer = 0;
  check(query(&answer), call);
  return answer;
}

/// The number at the start of the first of these variables that is set, or -1.
int from_launcher(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): the library never changes it
    if (value != nullptr) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return -1;
}

}  // namespace

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("{} failed: {}. Check the communicator and the network.", call, text.data()));
}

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

bool allows_threads() { return ask(MPI_Query_thread, "MPI_Query_thread") >= MPI_THREAD_FUNNELED; }

/// No call of MPI's can reach the ranks outside the communicator, but launchers say how many they started here.
PlaceOnMachine::PlaceOnMachine(const Communicator& communicator) {
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator.handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
        "MPI_Comm_split_type");
  check(MPI_Comm_rank(machine, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(machine, &ranks), "MPI_Comm_size");
  check(MPI_Comm_free(&machine), "MPI_Comm_free");

  const int launched = from_launcher(
      {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"});
  const int own =
      from_launcher({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"});
  if (launched <= ranks || own < 0) return;
  rank = own;
  ranks = launched;
}

}  // namespace montegrad::mpi
