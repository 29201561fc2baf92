// One run, and then training, across MPI ranks. On one kind of device the digits do not depend on their number.
#include <cstdio>
#include <montegrad/mpi.hpp>

#include "greeks.hpp"
#include "logistic_regression.hpp"
#include "support/run.hpp"

namespace {

namespace mg = montegrad;

void spread() {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  const examples::Options options;
  const mg::mpi::Program asian = mg::mpi::compile(MPI_COMM_WORLD, [&] { return options.asian(); });
  const double start = MPI_Wtime();
  const mg::Estimate estimate = asian.estimate({.samples = 1 << 20});
  const double seconds = MPI_Wtime() - start;

  const mg::mpi::Program elbo =
      mg::mpi::compile(MPI_COMM_WORLD, examples::LogisticRegression(examples::breast_cancer()));
  mg::mpi::maximize(elbo, {.method = mg::Adam{.learning_rate = 0.1, .beta2 = 0.99},
                           .steps = 400,
                           .samples = 512,
                           .schedule = mg::cosine_decay()});
  const mg::Statistic reached = elbo.estimate().value();

  if (rank != 0) return;
  std::printf("%d ranks on %s priced 2^20 Asian paths in %.3f s\n", ranks, estimate.device_name().c_str(), seconds);
  std::printf("delta %.17g +- %.2g\n", estimate.grad(options.spot).mean, estimate.grad(options.spot).std_error);
  std::printf("ELBO %.17g +- %.2g\n", reached.mean, reached.std_error);
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);  // the library's worker threads make no MPI calls
  const int status = examples::run(spread);
  MPI_Finalize();
  return status;
}
