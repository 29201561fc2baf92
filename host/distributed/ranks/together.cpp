#include "host/distributed/ranks/together.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "host/backends/cpu/threads.hpp"
#include "host/backends/cuda/runtime/gpu.hpp"
#include "host/distributed/ranks/message.hpp"
#include "host/distributed/shares.hpp"
#include "host/engine/engines.hpp"
#include "host/train/steps.hpp"
#include "host/vi/fitting.hpp"
#include "montegrad/version.hpp"

namespace montegrad::ranks {
namespace {

/// The number at the start of the first of these variables that is set, or -1.
int from_launcher(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): the library never changes it
    if (value != nullptr) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return -1;
}

/// No call of MPI's can reach the ranks outside the communicator, but launchers say how many they started here.
Neighbours in_whole_job(const Neighbours& known) {
  const int launched = from_launcher(
      {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"});
  const int own =
      from_launcher({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"});
  return launched <= known.ranks || own < 0 ? known : Neighbours{own, launched, known.allows_threads};
}

/// The neighbours share out the machine's GPUs and cores.
Joined compile_here(const Connect& connect, const Neighbours& neighbours, const std::function<void()>& model,
                    CompileOptions options) {
  const bool may_use_gpu = options.device == Device::automatic || options.device == Device::gpu;
  if (may_use_gpu && !options.gpu_index) options.gpu_index = cuda::gpu_in_turn(neighbours.rank);
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  Joined made{detail::compile(model, options), connect,
              std::clamp(cores / neighbours.ranks, 1, cpu::default_threads())};
  if (!neighbours.allows_threads && std::exchange(made.threads, 1) > 1) {
    detail::Access::engines(made.local)
        ->notes.emplace_back(
            "MPI was started for a single thread, so on the CPU this rank uses one. Call MPI_Init_thread with "
            "MPI_THREAD_FUNNELED.");
  }
  return made;
}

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
Estimate estimate_together(const Joined& program, RunOptions options, const std::function<std::string()>& schedule,
                           const detail::UseGradient* for_step) {
  const Link link = program.connect();
  if (options.threads == 0) options.threads = program.threads;
  std::optional<std::string> heading;
  const auto gather = [&](const std::function<detail::ShareState()>& make_share) {
    detail::ShareState own;
    std::vector<std::string> messages = exchange(link, [&] {
      if (!heading) heading = schedule() + '\n';
      own = make_share();
      return *heading + encode(own);
    });
    require_agreement(take_headings(messages), "their schedule");
    std::vector<detail::ShareState> shares(link.ranks);
    for (int rank = 0; rank < link.ranks; ++rank) {
      if (rank != link.rank) shares[rank] = decode(messages[rank]);
    }
    shares[link.rank] = std::move(own);
    return shares;
  };
  return detail::estimate_in_shares(program.local, link.rank, link.ranks, options, gather, for_step);
}

std::vector<std::string> exchange_on(const Joined& program, const std::function<std::string()>& work) {
  return exchange(program.connect(), work);
}

detail::Team team_of(const Joined& program) {
  const auto step = [program](const RunOptions& run, const std::function<double()>& scale,
                              const detail::UseGradient& use) {
    return estimate_together(program, run, [&] { return fmt::format("{}", scale()); }, &use);
  };
  const auto agree = [program](const std::function<std::string()>& work, const char* what) {
    require_agreement(exchange_on(program, work), what);
  };
  return {step, agree, program.local, false, program.connect().rank == 0};
}

/// A rank that stepped or stopped alone would leave the others waiting, so all that can differ is settled together.
TrainOptions settled(const Joined& program, const TrainOptions& own, Goal goal) {
  std::vector<std::string> callbacks = exchange_on(program, [&] {
    const Optimizer validated(own.method, own.params);
    return fmt::format("{}\nto {} with clip_norm {}, weight_decay {}, patience {}, least_gain {} and {} logged\n{}",
                       own.steps, goal == Goal::minimize ? "minimize" : "maximize", own.clip_norm, own.weight_decay,
                       own.patience, own.least_gain, own.logged.size(), own.on_step ? "on_step" : "");
  });
  require_agreement(take_headings(callbacks), "their number of steps");
  require_agreement(take_headings(callbacks), "how they train");

  TrainOptions together = own;
  if (together.threads == 0) together.threads = program.threads;
  if (std::ranges::all_of(callbacks, &std::string::empty)) return together;
  together.on_step = [program, on_step = own.on_step](int step, const Estimate& estimate) {
    const auto vote = [&] { return !on_step || on_step(step, estimate) ? "" : "stop"; };
    return std::ranges::all_of(exchange_on(program, vote), &std::string::empty);
  };
  return together;
}

}  // namespace

Joined compile(const Connect& connect, const Neighbours& neighbours, const std::function<void()>& model,
               const CompileOptions& options) {
  std::vector<Joined> made;
  const auto work = [&] {
    made.push_back(compile_here(connect, in_whole_job(neighbours), model, options));
    return fmt::format("version {}.{}.{}", MONTEGRAD_VERSION_MAJOR, MONTEGRAD_VERSION_MINOR, MONTEGRAD_VERSION_PATCH);
  };
  require_agreement(exchange(connect(), work), "their montegrad");
  return made.at(0);
}

Estimate estimate(const Joined& program, const RunOptions& options) {
  return estimate_together(program, options, [] { return ""; }, nullptr);
}

History train(const Joined& program, const TrainOptions& options, Goal goal) {
  TrainOptions borrowed = options;  // its callbacks may have state
  if (options.on_step) borrowed.on_step = std::cref(options.on_step);
  if (options.schedule) borrowed.schedule = std::cref(options.schedule);
  return detail::train(team_of(program), settled(program, borrowed, goal), goal);
}

Trainer trainer(const Joined& program, const TrainOptions& options, Goal goal) {
  return detail::trainer_of(team_of(program), settled(program, options, goal), goal);
}

vi::Fit fit(const Connect& connect, const Neighbours& neighbours, const std::function<void(vi::Model&)>& model,
            const vi::FitOptions& options, Place place) {
  const auto compile_together = [&](const std::function<void()>& objective, const CompileOptions& chosen) {
    return team_of(compile(connect, neighbours, objective, chosen));
  };
  return detail::fit_with(compile_together, model, options, place);
}

}  // namespace montegrad::ranks
