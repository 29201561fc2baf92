// Noise is addressed by sample index, and totals join by a fixed tree, so a run can be cut at any segment.
#include "host/distributed/shares.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/programs/steps.hpp"

namespace montegrad {
namespace {

using composite::Pass;
using composite::Run;
using detail::Access;
using detail::Engine;
using detail::PassShare;
using detail::ShareState;

void require_same_run(const PassShare& a, const PassShare& b, const ir::Symbols& symbols) {
  const auto differ = [&](const std::string& what, const char* remedy) {
    return Error(fmt::format("Shares {} and {} differ in {}; the shares of a run must agree. {}", a.index, b.index,
                             what, remedy));
  };
  if (a.device != b.device) throw differ("their kind of device", "Give them the same Device.");
  if (a.run_samples != b.run_samples)
    throw differ(fmt::format("sample count, {} and {}", a.run_samples, b.run_samples),
                 "Give each that of the whole run.");
  if (a.model != b.model || a.inputs.size() != b.inputs.size())
    throw differ("their model or compile options", "Compile the same model for each.");
  if (a.seed != b.seed)
    throw differ(fmt::format("seed, {} and {}", a.seed, b.seed),
                 "Give them the same one: their samples differ anyway.");
  const std::size_t input = std::ranges::mismatch(a.inputs, b.inputs).in1 - a.inputs.begin();
  if (input < a.inputs.size())
    throw differ("the value of " + symbols.inputs.at(input).name, "Set it to the same value for each.");
}

void require_whole_run(std::vector<const PassShare*> shares, std::uint64_t samples) {
  std::erase_if(shares, [](const PassShare* share) { return share->begin == share->end; });
  std::ranges::sort(shares, {}, &PassShare::begin);
  const auto gap = [](std::uint64_t begin, std::uint64_t end) {
    return Error(fmt::format(
        "No share has samples {} to {}; the shares must cover the run. Merge every one, and let each finish.", begin,
        end - 1));
  };
  std::uint64_t covered = 0;
  for (const PassShare* share : shares) {
    if (share->begin > covered) throw gap(covered, share->begin);
    if (share->begin < covered) {
      throw Error(
          fmt::format("Share {} overlaps another from sample {} on; each sample must count once. Merge each share "
                      "once, and cut the run into one number of parts.",
                      share->index, share->begin));
    }
    covered = share->end;
  }
  if (covered < samples) throw gap(covered, samples);
}

Error of_another_model() {
  return Error(
      "merge was given a share of another model or device; it must be one that this program could have made. Merge "
      "it with the program that made it.");
}

PassShare share_of(const Pass& pass, int index, int count, const RunOptions& options) {
  if (index < 0 || index >= count) {
    throw Error(
        fmt::format("Share {} of {} was asked for; the index must be from 0 to the count less 1. Check their order.",
                    index, count));
  }
  Engine& engine = *pass.engine;
  const engine::Partition::Bounds bounds = pass.partition.share(index, count);
  PassShare share{.device = engine.build().device,
                  .model = engine.fingerprints().of_model(engine.build()),
                  .inputs = engine.fingerprints().of_inputs(pass.inputs),
                  .run_samples = pass.partition.samples,
                  .seed = options.seed,
                  .index = index,
                  .begin = bounds.begin};
  engine.start(pass.partition, pass.inputs, {.threads = options.threads});
  share.end = engine.run_share(bounds, options);
  engine.sums().for_each([&](engine::BatchSums::Segment segment, std::span<const double> row) {
    share.segments.push_back(segment);
    share.rows.insert(share.rows.end(), row.begin(), row.end());
  });
  return share;
}

using Shares = std::vector<const ShareState*>;

const ShareState& local_among(const Shares& shares) {
  const auto found = std::ranges::find_if(shares, [](const ShareState* share) { return share->local.has_value(); });
  if (found != shares.end()) return **found;
  throw Error(
      "merge was given shares of other processes alone; it reads the run's inputs from one of its own. Make one here.");
}

/// Leaves the engine as if it had made the whole of the pass.
void add_shares(const Pass& pass, const Shares& shares, std::size_t number, const RunOptions& options) {
  Engine& engine = *pass.engine;
  const ShareState& local = local_among(shares);
  const PassShare& own = local.passes.at(number);
  if (own.device != engine.build().device || own.model != engine.fingerprints().of_model(engine.build()))
    throw of_another_model();
  const ir::Symbols& symbols = engine.build().schedule->symbols();
  std::vector<const PassShare*> parts;
  for (const ShareState* share : shares) {
    parts.push_back(&share->passes.at(number));
    require_same_run(*parts.front(), *parts.back(), symbols);
    if (share->passes.size() != local.passes.size()) throw of_another_model();
  }
  require_whole_run(parts, own.run_samples);

  engine.start(pass.partition, pass.inputs, options);
  const std::size_t width = symbols.row_width() + pass.partition.cost_columns();
  for (const PassShare* share : parts) {
    for (std::size_t k = 0; k < share->segments.size(); ++k)
      engine.sums().add(share->segments[k], std::span(share->rows).subspan(k * width, width));
  }
}

// A program of one pass.

ShareState share_of(const Program& program, int index, int count, const RunOptions& options, bool is_step) {
  Engine& engine = Access::engines(program)->for_run({options.samples, is_step});
  Pass pass{&engine, engine.partition({options.samples, is_step})};
  pass.inputs = engine.read_inputs(pass.partition);
  RunOptions kept = options;
  kept.on_progress = nullptr;
  return {{share_of(pass, index, count, options)}, Run::Settled{kept, pass.inputs}};
}

const Run::Settled& settled_of(const ShareState& share) {
  if (!share.local) throw std::logic_error("montegrad merged shares of which none is local");
  return *share.local;
}

Estimate merge_one_pass(const Program& program, const Shares& shares, const detail::UseGradient* for_step) {
  const ShareState& local = local_among(shares);
  const Run::Settled& settled = settled_of(local);
  const RunOptions& options = settled.options;
  const engine::Run run{options.samples, for_step != nullptr};
  Engine& engine = Access::engines(program)->on(local.passes[0].device).for_run(run);
  if (local.passes.size() != 1) throw of_another_model();
  add_shares({&engine, engine.partition(run), settled.inputs}, shares, 0, options);
  return for_step != nullptr ? finish_step(program, engine, options, *for_step)
                             : engine.finish(local.passes[0].run_samples, options);
}

// A stage of a program of several.

ShareState share_of(const Run& run, int index, int count, const std::function<bool(const Progress&)>& on_progress) {
  ShareState share{.local = run.settled()};
  RunOptions options = run.options();
  bool goes_on = true;
  for (int number = 0; number < run.passes(); ++number) {
    if (on_progress) {
      options.on_progress = [&](const Progress& p) {
        return goes_on = goes_on && on_progress(run.is_last_stage() ? composite::progress_of(p, number, run.passes())
                                                                    : Progress{0, p.total});
      };
    }
    run.with_pass(number, [&](const Pass& pass) { share.passes.push_back(share_of(pass, index, count, options)); });
  }
  return share;
}

std::optional<Estimate> merge_stage(Run& run, const Shares& shares) {
  if (std::ssize(local_among(shares).passes) != run.passes()) throw of_another_model();
  for (int number = 0; number < run.passes(); ++number)
    run.take(number, [&](const Pass& pass) { add_shares(pass, shares, number, run.options()); });
  return run.end_stage();
}

}  // namespace

std::uint64_t Share::samples() const { return state_->passes.back().end - state_->passes.back().begin; }

Share Program::estimate_share(int index, int count, const RunOptions& options) const {
  const Program held = *this;  // a callback may replace or destroy this one
  const Engine::Turn turn(engines_->main());
  if (!composite_)
    return Access::make<Share>(std::make_shared<const ShareState>(share_of(held, index, count, options, false)));
  Run run(*composite_, options);
  if (run.run_here(options.on_progress, false))
    throw Error("A share was stopped while it looked for a quantile, so it has no samples. Let it finish.");
  return Access::make<Share>(std::make_shared<const ShareState>(share_of(run, index, count, options.on_progress)));
}

Estimate Program::merge(std::span<const Share> shares) const {
  if (shares.empty())
    throw Error("merge was given no shares; it needs every share of a run. Make them with estimate_share.");
  const Engine::Turn turn(engines_->main());
  Shares states;
  for (const Share& share : shares) states.push_back(Access::state(share).get());
  if (!composite_) return merge_one_pass(*this, states, nullptr);
  const Run::Settled& settled = settled_of(local_among(states));
  const auto size_of = [](const composite::Snapshot& values) { return std::ssize(*values); };
  if (!std::ranges::equal(settled.inputs, composite_->survey.trace.inputs, {}, size_of, &detail::InputState::size))
    throw of_another_model();
  Run run(*composite_, settled);
  return *merge_stage(run, states);  // NOLINT(bugprone-unchecked-optional-access): it starts at the last stage
}

Estimate detail::estimate_in_shares(const Program& program, int index, int count, const RunOptions& options,
                                    const Gather& gather, const UseGradient* for_step) {
  // All that can fail in one process alone is done inside `gather`.
  std::optional<Engine::Turn> turn;
  std::optional<Run> run;
  const auto& composite = Access::composite(program);
  for (;;) {
    const std::vector<ShareState> gathered = gather([&] {
      if (!turn) turn.emplace(Access::engines(program)->main());
      if (!composite) return share_of(program, index, count, options, for_step != nullptr);
      if (!run) run.emplace(*composite, options);
      return share_of(*run, index, count, options.on_progress);
    });
    Shares shares;
    for (const ShareState& share : gathered) shares.push_back(&share);
    if (!run) return merge_one_pass(program, shares, for_step);
    const std::optional<Estimate> estimate = merge_stage(*run, shares);
    if (estimate && for_step != nullptr) use_gradient_of(*estimate, *for_step);
    if (estimate) return *estimate;
  }
}

}  // namespace montegrad
