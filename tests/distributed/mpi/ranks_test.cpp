// Every rank runs every test. Each compares what the ranks get together with what it gets alone.
#include <future>
#include <montegrad/mpi.hpp>

#include "host/common/access.hpp"
#include "tests/support/support.hpp"
#include "training.hpp"

namespace {

using support::expect_error;

int rank() {
  int own = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  return own;
}

int ranks() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

bool is_last() { return rank() == ranks() - 1; }

struct Walk {
  Real operator()() const {
    const Int kind = mg::sample(mg::Categorical::from_logits(logits));
    const Real end = mg::fold(5, 0.0, [&](Int, Real x) { return x + mg::sample(mg::Normal(kind, scale)); });
    return square(end - 5);
  }
  mg::Param<Vector> logits{"logits", {0.0, 0.5, -1.0}};
  mg::Param<Real> scale{"scale", 0.7, mg::Bounds::positive()};
};

std::int64_t bytes_gathered = 0;
int collectives = 0;
bool next_gather_fails = false;

TEST(Ranks, GiveTheBitsOfOneProcess) {
  const Walk model;
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::antithetic, mg::Sampling::sobol}) {
    const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, model, {.sampling = sampling});
    for (const std::uint64_t samples : {2, 100, 12345, 3'000'001}) {
      const mg::RunOptions run{.samples = samples, .seed = 5, .threads = 1};
      support::expect_identical(program.estimate(run), program.local().estimate(run), {model.logits, model.scale});
    }
  }
}

TEST(Ranks, AgreeOnTiesTailsAndTheirWarnings) {
  const mg::Param order("order", 5.0), start("start", 0.04);
  const auto model = [&] {
    const Real demand = mg::sample(mg::Poisson(5));
    const auto step = [](Int, Real v) { return v + 0.01 * (0.04 - v) + 0.1 * sqrt(max(v, 0)) * mg::standard_normal(); };
    const Real variance = mg::fold(100, start, step);
    return variance + min(max(order - demand, 0), 2) + mg::Gamma(3, order).log_survival(demand + 200);
  };
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::sobol}) {
    const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, model, {.sampling = sampling});
    const mg::RunOptions run{.samples = 1 << 14, .threads = 1};
    const mg::Estimate together = program.estimate(run), alone = program.local().estimate(run);
    support::expect_identical(together, alone, {order, start});
    EXPECT_EQ(together.warnings(), alone.warnings());
    EXPECT_TRUE(support::has_warning(together, "variance is infinite")) << together;
  }
  const auto broken = [&] { return log(mg::sample(mg::Normal(order, 2))); };
  expect_error([&] { mg::mpi::compile(MPI_COMM_WORLD, broken).estimate(); }, {"ranks_test.cpp:", "log(-"});
}

TEST(Ranks, AgreeOnBoundaryTerms) {
  const mg::Param level("level", 2.0), rate("rate", 1.5);
  const auto arrivals = [&] {
    const auto wait = [&](Int, Real time) { return mg::add_cost(1), time + mg::sample(mg::Exponential(rate)); };
    return 0 * mg::fold_until(200, 0.0, [&](Real time) { return time > level; }, wait);
  };
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::antithetic, mg::Sampling::sobol}) {
    const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, arrivals, {.sampling = sampling});
    const mg::RunOptions run{.samples = 1 << 14, .threads = 1};
    const mg::Estimate together = program.estimate(run);
    support::expect_identical(together, program.local().estimate(run), {level, rate});
    EXPECT_NEAR(together.grad(level).mean, 1.5, 5 * together.grad(level).std_error);
  }
}

TEST(Ranks, AgreeOnOutputsQuantilesHessiansAndShifts) {
  const Walk walk;
  const mg::Output risks("risks");
  const auto model = [&] {
    const Real cost = walk();
    risks.record(
        Vector{mg::across::quantile(cost, 0.9), mg::across::tail_mean(cost, 0.99) / mg::across::variance(cost)});
    return cost;
  };
  const auto expect_same = [](const mg::mpi::Program& program, const support::Reader& read) {
    for (const std::uint64_t samples : {100, 54321}) {
      const mg::RunOptions run{.samples = samples, .seed = 5, .threads = 1};
      support::expect_identical(program.estimate(run), program.local().estimate(run), read);
    }
  };
  const support::Params params{walk.logits, walk.scale};
  const mg::mpi::Program with_risks = mg::mpi::compile(MPI_COMM_WORLD, model);
  expect_same(with_risks, support::Reader::of_outputs({risks}, params));
  expect_same(mg::mpi::compile(MPI_COMM_WORLD, walk, {.hessian = params, .shift_normals = true}),
              support::Reader::with_hessian(params));
  if (ranks() > 1) expect_error([&] { with_risks.estimate({.seed = is_last() ? 1U : 0U}); }, {"differ in seed"});
}

TEST(Ranks, SolveAndTrainOnMeansToTheBitsOfOneProcess) {
  mg::Param scale("scale", 1.0, mg::Bounds::positive());
  const mg::mpi::Program misfit = mg::mpi::compile(
      MPI_COMM_WORLD, [&] { return square(mg::across::mean(mg::sample(mg::Exponential(scale))) - 4); });
  const auto after = [&](const std::function<void()>& fit) { return scale.set(1), fit(), scale.get(); };
  const mg::SolverOptions options{.relative_error = 0.01, .threads = 1};
  const double solved =
      after([&] { mg::Solver([&](const mg::RunOptions& run) { return misfit.estimate(run); }, options).minimize(); });
  EXPECT_EQ(solved, after([&] { mg::Solver(misfit.local(), options).minimize(); }));
  EXPECT_NEAR(solved, 0.25, 0.0125);
  EXPECT_EQ(after([&] { mg::mpi::minimize(misfit, {.steps = 5}); }),
            after([&] { mg::minimize(misfit.local(), {.steps = 5}); }));
}

TEST(Ranks, TrainToTheBitsOfOneProcess) {
  const Walk together, alone;
  const mg::TrainOptions options{.method = mg::Adam{0.1}, .steps = 60, .samples = 500, .threads = 1};
  mg::mpi::minimize(mg::mpi::compile(MPI_COMM_WORLD, together), options);
  mg::minimize(mg::compile(alone), options);
  EXPECT_EQ(together.logits.get(), alone.logits.get());
  EXPECT_EQ(together.scale.get(), alone.scale.get());
  EXPECT_LT(together.scale.get(), 0.2);
}

TEST(Ranks, ResumeWhatOneProcessSavedAndTheReverse) {
  const Walk whole, in_parts;
  const std::string file = "ranks_" + std::to_string(ranks()) + ".safetensors";
  const mg::TrainOptions options{.method = mg::Adam{0.1}, .steps = 30, .samples = 500, .threads = 1, .clip_norm = 5};
  mg::minimize(mg::compile(whole), options);

  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, in_parts);
  mg::Trainer alone(program.local(), mg::Goal::minimize, options),
      together = mg::mpi::trainer(program, mg::Goal::minimize, options);
  if (is_last()) alone.run(10), alone.save(file);
  MPI_Barrier(MPI_COMM_WORLD);
  together.load(file);
  together.run(10);
  together.save(file);
  alone.load(file);
  alone.run();
  EXPECT_EQ(in_parts.logits.get(), whole.logits.get());
  expect_error([&] { together.load(is_last() ? "absent" : file); }, {"absent"});
  expect_error([&] { together.save("absent/file"); }, {"absent/file"});
  EXPECT_EQ(in_parts.logits.get(), whole.logits.get());
  if (is_last()) std::filesystem::remove(file);
}

TEST(Ranks, FitToTheBitsOfOneProcess) {
  const auto model = [](mg::vi::Model& m) { m.observe(mg::Poisson(m.latent("rate", mg::Gamma(2, 1))), 4); };
  EXPECT_EQ(mg::mpi::fit(MPI_COMM_WORLD, model, {.threads = 1}).draws("rate", 3),
            mg::vi::fit(model, {.threads = 1}).draws("rate", 3));
}

TEST(Ranks, TrainOnMuchDataToTheBitsOfOneProcess) {
  for (const std::uint64_t samples : {1, 8, 300}) {
    for (const auto spelling : {bench::Spelling::loop, bench::Spelling::minibatch}) {
      const support::OnlyPlan plan("arrays");
      const auto make = [&] { return bench::regression(bench::Link::logistic, 3001, 7, spelling, 500); };
      const bench::Workload together = make(), alone = make();
      std::vector<double> errors;
      const auto read = [&](const bench::Workload& workload) {
        return
            [&](int, const mg::Estimate& e) { return errors.push_back(e.grad(workload.params[0])[0].std_error), true; };
      };
      mg::TrainOptions options{.steps = 3, .samples = samples, .threads = 1, .on_step = read(together)};
      const mg::History on_ranks = mg::mpi::maximize(mg::mpi::compile(MPI_COMM_WORLD, together.model), options);
      options.on_step = read(alone);
      EXPECT_EQ(on_ranks.values.back().mean, mg::maximize(mg::compile(alone.model), options).values.back().mean);
      EXPECT_TRUE(samples <= 8 || errors.at(2) == errors.at(5));
    }
  }
}

TEST(Ranks, SendNoMoreForMoreSamples) {
  const mg::Param mu("mu", 1.0);
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, [&] { return mg::sample(mg::Normal(mu, 1)); });
  const auto traffic = [&](int log_samples) {
    bytes_gathered = 0;
    program.estimate({.samples = std::uint64_t{1} << log_samples});
    return bytes_gathered;
  };
  const std::int64_t few = traffic(17);
  EXPECT_GT(few, 0);
  EXPECT_LT(traffic(28), few + few / 4);
}

TEST(Ranks, AllHearOfAnErrorOnOneAndCarryOn) {
  const std::string culprit = "On rank " + std::to_string(ranks() - 1);
  const auto fails_on_one = [] { return is_last() ? throw std::runtime_error("no data here") : mg::standard_normal(); };
  expect_error([&] { mg::mpi::compile(MPI_COMM_WORLD, fails_on_one); }, {culprit, "no data here"});

  mg::Data scale("scale", is_last() ? -1.0 : 1.0);
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, [&] { return mg::sample(mg::Normal(3, scale)); });
  expect_error([&] { program.estimate(); }, {culprit, "scale is -1"});
  scale.set(1);
  EXPECT_NEAR(program.estimate().value().mean, 3, 0.02);
}

TEST(Ranks, StopTrainingTogether) {
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, Walk());
  const auto stops_on_one = [](int step, const mg::Estimate&) { return !is_last() || step < 2; };
  EXPECT_EQ(mg::mpi::minimize(program, {.on_step = stops_on_one}).values.size(), 3);
  const auto throws_on_one = [](int, const mg::Estimate&) {
    return is_last() ? throw std::runtime_error("disk full") : true;
  };
  expect_error([&] { mg::mpi::minimize(program, {.on_step = throws_on_one}); }, {"disk full"});
}

TEST(Ranks, ThatDisagreeAllGetAnError) {
  if (ranks() == 1) GTEST_SKIP() << "One rank cannot disagree.";
  const int odd = is_last() ? 1 : 0;
  const mg::Param mu("mu", 1.0), own_mu("mu", 1.0 + odd);
  const auto program = [](const mg::Param<Real>& loc, double scale) {
    return mg::mpi::compile(MPI_COMM_WORLD, [&] { return square(mg::sample(mg::Normal(loc, scale))); });
  };
  expect_error([&] { program(mu, 1 + odd).estimate(); }, {"model"});
  expect_error([&] { program(own_mu, 1).estimate(); }, {"mu"});
  expect_error([&] { program(mu, 1).estimate({.seed = 7U + odd}); }, {"seed"});
  expect_error([&] { program(mu, 1).estimate({.samples = 1000U + odd}); }, {"sample count"});
  expect_error([&] { mg::mpi::minimize(program(mu, 1), {.steps = 5 + odd}); }, {"number of steps"});
  expect_error([&] { mg::mpi::minimize(program(mu, 1), {.method = mg::Sgd{0.1 + odd}}); }, {"mu"});
}

TEST(Ranks, ThatDisagreeOnTheScheduleOrFailInItAllGetAnError) {
  if (ranks() == 1) GTEST_SKIP() << "One rank cannot disagree.";
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, Walk());
  expect_error([&] { mg::mpi::minimize(program, {.schedule = [](double) { return is_last() ? 1 + 1e-9 : 1; }}); },
               {"schedule"});
  const auto fails = [](double done) { return is_last() && done > 0 ? throw std::runtime_error("no rate") : 1.0; };
  expect_error([&] { mg::mpi::minimize(program, {.schedule = fails}); }, {"step 1", "no rate"});
}

TEST(Ranks, TakeTwoCollectivesAStepAndOneMoreForACallback) {
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, Walk());
  mg::TrainOptions options{.steps = 10, .samples = 64, .schedule = mg::cosine_decay()};
  for (const int per_step : {2, 3}) {
    collectives = 0;
    mg::mpi::minimize(program, options);
    EXPECT_EQ(collectives, 2 + 10 * per_step);
    if (is_last()) options.on_step = [](int, const mg::Estimate&) { return true; };
  }
}

TEST(Ranks, GetAnErrorAndNotAnAbortWhenMpiFails) {
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, Walk());
  next_gather_fails = true;
  expect_error([&] { program.estimate({.samples = 64}); }, {"MPI_Allgather failed"});
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
}

TEST(Ranks, RefuseWhatIsNotOneGroupOrNotTheirThread) {
  expect_error([] { mg::mpi::compile(MPI_COMM_NULL, Walk()); }, {"MPI_COMM_NULL"});
  std::async(std::launch::async, [] {
    expect_error([] { mg::mpi::compile(MPI_COMM_WORLD, Walk()); }, {"MPI_THREAD_SERIALIZED"});
  }).get();
  if (ranks() == 1) return;
  MPI_Comm half = MPI_COMM_NULL, between = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank() % 2, 0, &between);
  expect_error([&] { mg::mpi::compile(between, Walk()); }, {"intercommunicator"});
  MPI_Comm_free(&between);
  MPI_Comm_free(&half);
}

TEST(Ranks, InSeparateCommunicatorsStillShareTheCores) {
  const auto threads_on = [](MPI_Comm communicator) {
    return mg::detail::Access::threads(mg::mpi::compile(communicator, Walk()));
  };
  EXPECT_EQ(threads_on(MPI_COMM_SELF), threads_on(MPI_COMM_WORLD));
  int level = 0;
  MPI_Query_thread(&level);
  if (level != MPI_THREAD_SINGLE) return;
  EXPECT_EQ(threads_on(MPI_COMM_WORLD), 1);
  if (std::thread::hardware_concurrency() == 1) return;
  EXPECT_NE(mg::mpi::compile(MPI_COMM_WORLD, Walk()).local().explain().find("MPI_THREAD_FUNNELED"), std::string::npos);
}

}  // namespace

/// MPI's profiling interface lets a program stand in front of any call.
int MPI_Allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                   const int displs[], MPI_Datatype recvtype, MPI_Comm comm) {
  ++collectives;
  int members = 0;
  MPI_Comm_size(comm, &members);
  for (int k = 0; k < members; ++k) bytes_gathered += recvcounts[k];
  return PMPI_Allgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm);
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  ++collectives;
  return PMPI_Allgather(sendbuf, std::exchange(next_gather_fails, false) ? -1 : sendcount, sendtype, recvbuf, recvcount,
                        recvtype, comm);
}

/// With the argument `single`, MPI is started for one thread.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  expect_error([] { mg::mpi::compile(MPI_COMM_WORLD, Walk()); }, {"not been started", "MPI_THREAD_FUNNELED"});
  int provided = 0;
  MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, &provided);
  const int status = RUN_ALL_TESTS();
  const mg::mpi::Program program = mg::mpi::compile(MPI_COMM_WORLD, Walk());
  MPI_Finalize();
  expect_error([&] { program.estimate(); }, {"finalised"});
  return status != 0 || testing::UnitTest::GetInstance()->Failed() ? 1 : 0;
}
