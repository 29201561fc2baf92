// Noise is addressed by sample index, and totals join by a fixed tree, so a run can be cut at any segment.
#include "host/distributed/shares.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/distributed/share_state.hpp"
#include "host/programs/steps.hpp"

namespace montegrad {
namespace {

using detail::ShareState;

void require_same_run(const ShareState& a, const ShareState& b, const ir::Symbols& symbols) {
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

void require_whole_run(std::vector<const ShareState*> shares, std::uint64_t samples) {
  std::erase_if(shares, [](const ShareState* share) { return share->begin == share->end; });
  std::ranges::sort(shares, {}, &ShareState::begin);
  const auto gap = [](std::uint64_t begin, std::uint64_t end) {
    return Error(fmt::format(
        "No share has samples {} to {}; the shares must cover the run. Merge every one, and let each finish.", begin,
        end - 1));
  };
  std::uint64_t covered = 0;
  for (const ShareState* share : shares) {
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

}  // namespace

std::uint64_t Share::samples() const { return state_->end - state_->begin; }

Share Program::estimate_share(int index, int count, const RunOptions& options) const {
  return detail::run_share(*this, index, count, options, false);
}

Estimate Program::merge(std::span<const Share> shares) const { return detail::merge(*this, shares, nullptr); }

Share detail::run_share(const Program& program, int index, int count, const RunOptions& options, bool is_step) {
  if (index < 0 || index >= count) {
    throw Error(
        fmt::format("Share {} of {} was asked for; the index must be from 0 to the count less 1. Check their order.",
                    index, count));
  }
  const auto engines = Access::engines(program);  // a callback may replace or destroy the program
  const Engine::Turn turn(engines->main());
  Engine& engine = engines->for_run({options.samples, is_step});
  const engine::Partition partition = engine.partition({options.samples, is_step});
  auto share = std::make_shared<ShareState>(
      ShareState{.device = engine.build().device,
                 .model = engine.fingerprints().of_model(engine.build()),
                 .run_samples = partition.samples,
                 .seed = options.seed,
                 .index = index,
                 .values = engine.read_inputs(partition),
                 .is_local = true,
                 .options = {.samples = options.samples, .seed = options.seed, .threads = options.threads}});
  share->inputs = engine.fingerprints().of_inputs(share->values);
  engine.start(partition, share->values, share->options);

  const engine::Partition::Bounds bounds = partition.share(index, count);
  share->begin = bounds.begin;
  share->end = engine.run_share(bounds, options);
  engine.sums().for_each([&](engine::BatchSums::Segment segment, std::span<const double> row) {
    share->segments.push_back(segment);
    share->rows.insert(share->rows.end(), row.begin(), row.end());
  });
  return Access::make<Share>(std::move(share));
}

Estimate detail::merge(const Program& program, std::span<const Share> shares, const UseGradient* for_step) {
  if (shares.empty())
    throw Error("merge was given no shares; it needs every share of a run. Make them with estimate_share.");
  Engines& engines = *Access::engines(program);
  const Engine::Turn turn(engines.main());
  std::vector<const ShareState*> states;
  for (const Share& share : shares) states.push_back(Access::state(share).get());
  const ShareState& local = **std::ranges::max_element(states, {}, &ShareState::is_local);
  const engine::Run run{local.options.samples, for_step != nullptr};
  Engine& engine = engines.on(local.device).for_run(run);
  const ir::Schedule& schedule = *engine.build().schedule;
  if (local.device != engine.build().device || local.model != engine.fingerprints().of_model(engine.build())) {
    throw Error(
        "merge was given a share of another model or device; it must be one that this program could have made. Merge "
        "it with the program that made it.");
  }
  for (const ShareState* share : states) require_same_run(*states.front(), *share, schedule.symbols());
  require_whole_run(states, local.run_samples);

  engine.start(engine.partition(run), local.values, local.options);
  const std::size_t width = schedule.symbols().row_width() + engine.current().cost_columns();
  for (const ShareState* share : states) {
    for (std::size_t k = 0; k < share->segments.size(); ++k)
      engine.sums().add(share->segments[k], std::span(share->rows).subspan(k * width, width));
  }
  return for_step != nullptr ? finish_step(program, engine, local.options, *for_step)
                             : engine.finish(local.run_samples, local.seed);
}

}  // namespace montegrad
