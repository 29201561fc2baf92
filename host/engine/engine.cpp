#include "host/engine/engine.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include "host/common/heartbeat.hpp"
#include "kernels/simd/batches.hpp"

namespace montegrad::detail {
namespace {

/// Without a system call in each run.
int this_process() {
  static pid_t known = (pthread_atfork(nullptr, nullptr, [] { known = getpid(); }), getpid());
  return known;
}

}  // namespace

Engine::Engine(TracedModel traced, const CompileOptions& options, engine::Plan plan)
    : traced_(std::move(traced)),
      build_(engine::build(traced_.model, options, plan)),
      hoisted_(build_),
      reporter_(traced_, build_, hoisted_),
      average_(build_.hooks.average_input == ir::none ? Shared<AverageState>() : Access::average(options.baseline)) {}

Engine::Turn::Turn(Engine& engine) : engine_(engine), lock_(engine.mutex_, std::try_to_lock) {
  while (!lock_.owns_lock() && !lock_.try_lock_for(Heartbeat::period)) {
    if (const int process = engine.running_in_; process != 0 && process != this_process()) {
      throw Error(
          "This process was forked while another thread ran the program, which left it half done. Compile it again "
          "here, or fork between runs.");
    }
    Heartbeat::beat();
  }
  if (engine.running_in_.exchange(this_process()) != 0) {
    throw Error(
        "A program was run from inside one of its own callbacks; its runs must take turns. Compile a second "
        "program for the callback to use.");
  }
}

engine::Partition Engine::partition(const engine::Run& run, std::uint64_t max_segment, int least_columns) const {
  constexpr std::uint64_t totals_in_a_slice = 1 << 23;
  const ir::Symbols& symbols = build_.schedule->symbols();
  engine::Partition whole =
      engine::Partition::of(run.samples, model().baseline.sampling, std::max(columns(), least_columns));
  whole.is_pooled = run.is_step && build_.arrays != nullptr && symbols.controls.empty();  // those are fitted to batches
  const std::uint64_t batch = whole.as_summed().batch();
  whole.grain = build_.executable->grain(whole.samples, batch).at_most(std::min(batch, max_segment));
  whole.grain.most_segments =
      std::clamp<std::uint64_t>(totals_in_a_slice / (symbols.row_width() + 1), 1, whole.grain.most_segments);
  return whole;
}

int Engine::number_of(const InputState& input) const {
  return static_cast<int>(std::ranges::find(traced_.inputs, &input, [](const auto& state) { return state.get(); }) -
                          traced_.inputs.begin());
}

engine::Snapshots Engine::read_inputs(const engine::Partition& partition) const {
  const std::vector<ir::InputInfo>& all = build_.schedule->symbols().inputs;
  engine::Snapshots values(all.size());
  for (std::size_t k = 0; k < traced_.inputs.size(); ++k) values[k] = traced_.inputs[k]->snapshot();
  if (const int k = build_.hooks.average_input; k != ir::none) values[k] = average_->read(all[k].length);
  if (const int k = build_.hooks.group_input; k != ir::none) {
    const std::vector<double> group{static_cast<double>(partition.group())};
    const bool is_unchanged = !hoisted_.inputs().empty() && *hoisted_.inputs()[k] == group;
    values[k] = is_unchanged ? hoisted_.inputs()[k] : std::make_shared<const std::vector<double>>(group);
  }
  return values;
}

void Engine::start(const engine::Partition& partition, const engine::Snapshots& inputs, const RunOptions& options) {
  if (options.threads < 0) {
    throw Error(fmt::format("threads is {}; it must not be negative. Use 0 for every core.", options.threads));
  }
  if (const int code = hoisted_.update(inputs, options.threads); code != 0) {
    throw engine::failed_check(model().graph, inputs, code, {}, std::nullopt);
  }
  current_ = partition;
  sums_.reset(partition.as_summed(), build_.schedule->symbols().row_width() + partition.cost_columns(),
              options.on_progress != nullptr);
}

void Engine::run(const kernels::Slice& slice, const backend::Resources& resources) {
  Heartbeat::beat();
  const auto [totals, key] = build_.executable->run(slice, resources);
  Heartbeat::count(slice.end - slice.begin, 0);
  kernels::Slice replayed = slice;
  if (build_.device == Device::gpu) replayed.end = 0;  // the caller's arrays are in device memory
  if (key != kernels::no_fault) {
    constexpr kernels::u64 codes = kernels::max_code + 1;
    throw engine::failed_check(model().graph, hoisted_.inputs(), kernels::max_code - static_cast<int>(key % codes),
                               replayed, origin(slice) + key / codes);
  }
  if (!kernels::simd::all_finite(totals)) {
    throw reporter_.non_finite(
        engine::find_non_finite(*build_.executable, build_.schedule->symbols(), slice, resources, totals), replayed);
  }
  sums_.add(slice, totals);
}

std::uint64_t Engine::run_share(const engine::Partition::Bounds& share, const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  const engine::Partition& partition = current_;
  const backend::Resources resources{.threads = options.threads};
  const bool is_watched = options.on_progress || Heartbeat::is_heard();
  // Slices never change the result. For a watcher's sake they start as short as keeps the device busy, or as is known
  // to be quick.
  const std::uint64_t shortest =
      std::max(build_.executable->samples_to_fill(partition.grain, resources), 2 * partition.grain.shortest_segment);
  std::uint64_t length = !is_watched           ? kernels::max_slice_samples
                         : options.on_progress ? shortest
                                               : std::max(shortest, samples_in_a_beat(options.threads));
  std::uint64_t done = share.begin;
  while (done < share.end) {
    std::uint64_t segment = share.segment;
    if (options.on_progress || (is_watched && length < share.end - share.begin)) {
      constexpr int for_an_error = 32;  // segments, in case the run stops after this slice
      segment = std::clamp(std::bit_floor(length / for_an_error), partition.grain.shortest_segment, segment);
      while (done % segment != 0) segment /= 2;
    }
    const kernels::Slice slice = partition.slice(options.seed, done, std::min(length, share.end - done), segment);
    const Clock::time_point started = is_watched ? Clock::now() : Clock::time_point();
    run(slice, resources);
    done = slice.end;
    if (!is_watched) continue;
    const std::uint64_t ran = slice.end - slice.begin;
    const double beats = (Clock::now() - started) / std::chrono::duration<double>(Heartbeat::period);
    pace_ = {static_cast<double>(ran) / std::max(beats, 1e-6), options.threads};
    length = std::max(shortest, samples_in_a_beat(options.threads));
    if (options.on_progress) length = std::min(length, std::max(shortest, 2 * ran));
    if (options.on_progress && !options.on_progress({done - share.begin, share.end - share.begin})) break;
  }
  return done;
}

std::uint64_t Engine::samples_in_a_beat(int threads) const {
  if (threads != pace_.threads) return 0;
  return std::bit_ceil(static_cast<std::uint64_t>(std::min<double>(pace_.samples, kernels::max_slice_samples)));
}

Estimate Engine::finish(std::uint64_t samples_done, const RunOptions& options) {
  EstimateState state = finish_state(samples_done, options.seed, true);
  if (options.keep_batches) state.table = reporter_.table(state.statistics);
  return Access::make<Estimate>(std::make_shared<const EstimateState>(std::move(state)));
}

EstimateState Engine::finish_state(std::uint64_t samples_done, std::uint64_t seed, bool learns, bool is_step) {
  return reporter_.report(sums_, samples_done, seed, learns ? average_.get() : nullptr, is_step);
}

engine::Reporter::Pooled Engine::finish_pooled(std::uint64_t seed, bool learns) {
  return reporter_.report_pooled(sums_.finish(current_.samples), current_, seed, learns ? average_.get() : nullptr);
}

Estimate Engine::estimate(const RunOptions& options) {
  const engine::Partition whole = partition({options.samples});
  start(whole, read_inputs(whole), options);
  return finish(run_share(whole.share(0, 1), options), options);
}

}  // namespace montegrad::detail
