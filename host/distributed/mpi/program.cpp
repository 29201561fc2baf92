#include <fmt/core.h>

#include <algorithm>

#include "host/common/access.hpp"
#include "host/distributed/mpi/exchange.hpp"
#include "host/distributed/mpi/message.hpp"
#include "host/distributed/on_machine.hpp"
#include "host/distributed/shares.hpp"
#include "host/train/steps.hpp"
#include "host/vi/fitting.hpp"
#include "montegrad/mpi.hpp"

namespace montegrad {
namespace {

using detail::Access;

void require_agreement(const std::vector<std::string>& by_rank, const char* what) {
  const auto other = std::ranges::find_if(by_rank, [&](const std::string& x) { return x != by_rank[0]; });
  if (other == by_rank.end()) return;
  throw Error(
      fmt::format("Ranks 0 and {} differ in {}, {} and {}; they must agree. Run the same program, with the same "
                  "options, on every rank.",
                  other - by_rank.begin(), what, by_rank[0], *other));
}

/// Takes the first line off each message.
std::vector<std::string> take_headings(std::vector<std::string>& messages) {
  std::vector<std::string> headings;
  headings.reserve(messages.size());
  for (std::string& message : messages) {
    const std::size_t end = message.find('\n');
    headings.push_back(message.substr(0, end));
    message.erase(0, end + 1);
  }
  return headings;
}

/// `schedule` gives a line that goes with each rank's share, and so costs no exchange of its own.
Estimate estimate_together(const mpi::Program& program, RunOptions options,
                           const std::function<std::string()>& schedule, const detail::UseGradient* for_step) {
  const mpi::Communicator communicator(Access::communicator(program));
  if (options.threads == 0) options.threads = Access::threads(program);
  std::optional<std::string> heading;
  const auto gather = [&](const std::function<detail::ShareState()>& make_share) {
    detail::ShareState own;
    std::vector<std::string> messages = exchange(communicator, [&] {
      if (!heading) heading = schedule() + '\n';
      own = make_share();
      return *heading + mpi::encode(own);
    });
    require_agreement(take_headings(messages), "their schedule");
    std::vector<detail::ShareState> shares(communicator.ranks);
    for (int rank = 0; rank < communicator.ranks; ++rank) {
      if (rank != communicator.rank) shares[rank] = mpi::decode(messages[rank]);
    }
    shares[communicator.rank] = std::move(own);
    return shares;
  };
  return detail::estimate_in_shares(program.local(), communicator.rank, communicator.ranks, options, gather, for_step);
}

std::vector<std::string> exchange_on(const mpi::Program& program, const std::function<std::string()>& work) {
  return mpi::exchange(mpi::Communicator(Access::communicator(program)), work);
}

detail::Team team_of(const mpi::Program& program) {
  const auto step = [program](const RunOptions& run, const std::function<double()>& scale,
                              const detail::UseGradient& use) {
    return estimate_together(program, run, [&] { return fmt::format("{}", scale()); }, &use);
  };
  const auto agree = [program](const std::function<std::string()>& work, const char* what) {
    require_agreement(exchange_on(program, work), what);
  };
  return {step, agree, program.local(), false, mpi::Communicator(Access::communicator(program)).rank == 0};
}

/// A rank that stepped or stopped alone would leave the others waiting, so all that can differ is settled together.
TrainOptions settled(const mpi::Program& program, const TrainOptions& own, Goal goal) {
  std::vector<std::string> callbacks = exchange_on(program, [&] {
    const Optimizer validated(own.method, own.params);
    return fmt::format("{}\nto {} with clip_norm {}, weight_decay {}, patience {}, least_gain {} and {} logged\n{}",
                       own.steps, goal == Goal::minimize ? "minimize" : "maximize", own.clip_norm, own.weight_decay,
                       own.patience, own.least_gain, own.logged.size(), own.on_step ? "on_step" : "");
  });
  require_agreement(take_headings(callbacks), "their number of steps");
  require_agreement(take_headings(callbacks), "how they train");

  TrainOptions together = own;
  if (together.threads == 0) together.threads = Access::threads(program);
  if (std::ranges::all_of(callbacks, &std::string::empty)) return together;
  together.on_step = [program, on_step = own.on_step](int step, const Estimate& estimate) {
    const auto vote = [&] { return !on_step || on_step(step, estimate) ? "" : "stop"; };
    return std::ranges::all_of(exchange_on(program, vote), &std::string::empty);
  };
  return together;
}

History train_together(const mpi::Program& program, const TrainOptions& own, Goal goal) {
  TrainOptions borrowed = own;  // its callbacks may have state
  if (own.on_step) borrowed.on_step = std::cref(own.on_step);
  if (own.schedule) borrowed.schedule = std::cref(own.schedule);
  return detail::train(team_of(program), settled(program, borrowed, goal), goal);
}

}  // namespace

mpi::Program detail::compile_on_ranks(MPI_Comm communicator, const std::function<void()>& model,
                                      CompileOptions options) {
  const mpi::Communicator ranks(communicator);
  const mpi::PlaceOnMachine place(ranks);
  std::vector<OnMachine> local;
  const auto compile_here = [&] {
    local.push_back(compile_on_machine(model, options, place.rank, place.ranks, mpi::allows_threads()));
    return fmt::format("version {}.{}.{}", MONTEGRAD_VERSION_MAJOR, MONTEGRAD_VERSION_MINOR, MONTEGRAD_VERSION_PATCH);
  };
  require_agreement(mpi::exchange(ranks, compile_here), "their montegrad");
  return Access::make<mpi::Program>(local.at(0).program, communicator, local.at(0).threads);
}

// These run a copy, since a callback may replace or destroy the program.
Estimate mpi::Program::estimate(const RunOptions& options) const {
  return estimate_together(Program(*this), options, [] { return ""; }, nullptr);
}

History mpi::minimize(const Program& program, const TrainOptions& options) {
  return train_together(program, options, Goal::minimize);
}
History mpi::maximize(const Program& program, const TrainOptions& options) {
  return train_together(program, options, Goal::maximize);
}
Trainer mpi::trainer(const Program& program, Goal goal, const TrainOptions& options) {
  return detail::trainer_of(team_of(program), settled(program, options, goal), goal);
}

vi::Fit mpi::fit(MPI_Comm communicator, const std::function<void(vi::Model&)>& model, const vi::FitOptions& options,
                 Place place) {
  const auto compile_together = [&](const std::function<void()>& objective, const CompileOptions& chosen) {
    return team_of(detail::compile_on_ranks(communicator, objective, chosen));
  };
  return detail::fit_with(compile_together, model, options, place);
}

}  // namespace montegrad
