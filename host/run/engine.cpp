#include "host/run/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include "kernels/simd/batches.hpp"

namespace montegrad::detail {

Prepared::Prepared(const std::function<void()>& traced, const CompileOptions& options, bool padding_is_real) {
  if (options.estimator == Estimator::enumerate) {
    throw Error(
        "The estimator in the compile options is enumerate; it must be automatic, pathwise or score. Pass "
        "Estimator::enumerate to each sample that is to be enumerated.");
  }
  trace::Trace trace = trace::record(traced, options.precision);
  for (ir::DrawInfo& draw : trace.graph.symbols->draws) {
    if (draw.requested == Estimator::automatic && !draw.discrete) draw.requested = options.estimator;
  }
  inputs = std::move(trace.inputs);
  model = gradient::analyse(trace.graph, {static_cast<gradient::BaselineSpec::Kind>(Access::kind(options.baseline)),
                                          Access::constant(options.baseline), options.sampling, padding_is_real});
}

Engine::Engine(Prepared prepared, const CompileOptions& options)
    : inputs_(std::move(prepared.inputs)),
      model_(std::move(prepared.model)),
      build_(run::build(model_, options)),
      hoisted_(*build_.schedule),
      reporter_(inputs_, model_, build_, hoisted_),
      average_(build_.hooks.average_input == ir::none ? nullptr : Access::average(options.baseline)) {}

Engine::Turn::Turn(Engine& engine) : engine_(engine), lock_(engine.mutex_) {
  if (std::exchange(engine.is_running_, true)) {
    throw Error(
        "A program was run from inside one of its own callbacks; its runs must take turns. Compile a second "
        "program for the callback to use.");
  }
}

run::Partition Engine::partition(std::uint64_t samples, std::uint64_t max_segment) const {
  const int columns = std::max(reporter_.columns(), build_.schedule->symbols().row_width());
  run::Partition whole = run::Partition::of(samples, model_.baseline.sampling, columns);
  whole.grain = build_.executable->grain(whole.samples, whole.batch()).at_most(std::min(whole.batch(), max_segment));
  return whole;
}

run::Snapshots Engine::read_inputs(const run::Partition& partition) const {
  const std::vector<ir::InputInfo>& all = build_.schedule->symbols().inputs;
  run::Snapshots values(all.size());
  for (std::size_t k = 0; k < inputs_.size(); ++k) values[k] = inputs_[k]->snapshot();
  if (const int k = build_.hooks.average_input; k != ir::none) values[k] = average_->read(all[k].length);
  if (const int k = build_.hooks.group_input; k != ir::none) {
    const std::vector<double> group{static_cast<double>(partition.group())};
    const bool is_unchanged = !hoisted_.inputs().empty() && *hoisted_.inputs()[k] == group;
    values[k] = is_unchanged ? hoisted_.inputs()[k] : std::make_shared<const std::vector<double>>(group);
  }
  return values;
}

void Engine::start(const run::Partition& partition, const run::Snapshots& inputs) {
  if (const int code = hoisted_.update(inputs, *build_.executable); code != 0) {
    throw run::failed_check(model_.graph, inputs, code, {}, std::nullopt);
  }
  sums_.reset(partition, build_.schedule->symbols().row_width());
}

void Engine::run(const kernels::Slice& slice, const backend::Resources& resources) {
  if (resources.threads < 0) {
    throw Error(fmt::format("threads is {}; it must not be negative. Use 0 for every core.", resources.threads));
  }
  const auto [totals, key] = build_.executable->run(slice, resources);
  if (key != kernels::no_fault) {
    constexpr kernels::u64 codes = kernels::max_code + 1;
    kernels::Slice replayed = slice;
    if (build_.device == Device::gpu) replayed.end = 0;  // the caller's arrays are in device memory
    throw run::failed_check(model_.graph, hoisted_.inputs(), kernels::max_code - static_cast<int>(key % codes),
                            replayed, origin(slice) + key / codes);
  }
  if (!kernels::simd::all_finite(totals)) {
    throw reporter_.non_finite(
        run::find_non_finite(*build_.executable, build_.schedule->symbols(), slice, resources, totals));
  }
  sums_.add(slice, totals);
}

std::uint64_t Engine::run_range(const run::Partition::Range& range, const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  constexpr auto short_wait = std::chrono::milliseconds(50);
  const run::Partition& partition = sums_.partition();
  const backend::Resources resources{.threads = options.threads};
  // Slices never change the result. For a callback's sake they start as short as keeps the device busy.
  std::uint64_t length = !options.on_progress ? kernels::max_slice_samples
                                              : std::max(build_.executable->samples_to_fill(partition.grain, resources),
                                                         2 * partition.grain.shortest_segment);
  std::uint64_t done = range.begin;
  while (done < range.end) {
    std::uint64_t segment = range.segment;
    if (options.on_progress) {
      constexpr int for_an_error = 32;  // segments, in case the run stops after this slice
      segment = std::clamp(std::bit_floor(length / for_an_error), partition.grain.shortest_segment, segment);
      while (done % segment != 0) segment /= 2;
    }
    const kernels::Slice slice = partition.slice(options.seed, done, std::min(length, range.end - done), segment);
    const Clock::time_point started = options.on_progress ? Clock::now() : Clock::time_point();
    run(slice, resources);
    done = slice.end;
    if (!options.on_progress) continue;
    if (Clock::now() - started < short_wait) length = 2 * (slice.end - slice.begin);
    if (!options.on_progress({done - range.begin, range.end - range.begin})) break;
  }
  return done;
}

Estimate Engine::finish(std::uint64_t samples_done, std::uint64_t seed) {
  return reporter_.report(sums_, samples_done, seed, average_.get());
}

Estimate Engine::estimate(const RunOptions& options) {
  const run::Partition whole = partition(options.samples);
  start(whole, read_inputs(whole));
  return finish(run_range(whole.share(0, 1), options), options.seed);
}

}  // namespace montegrad::detail
