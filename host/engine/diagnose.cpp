#include "host/engine/diagnose.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "host/engine/blame.hpp"
#include "host/ir/operands.hpp"
#include "kernels/simd/batches.hpp"

namespace montegrad::engine {
namespace {

std::optional<double> replay(const ir::Schedule& schedule, const Snapshots& inputs, const kernels::Slice& slice,
                             const Interpreter::Watch& watch, bool with_sample) {
  Interpreter interpreter = start_replay(schedule, {schedule.graph, inputs, slice, watch.sample});
  interpreter.watch = watch;
  interpreter.run(schedule.nodes_of(ir::Stage::run));
  if (with_sample && !interpreter.watch.shown) interpreter.run(schedule.nodes_of(ir::Stage::sample));
  if (interpreter.watch.shown) return interpreter.watch.shown;
  // A check on inputs alone fails before any sample, even if the value that it guards is a sample's.
  const auto was_run = [&](ir::Id id) {
    return schedule.live[id] && schedule.stage[id] == ir::Stage::run && schedule[id].region == ir::top;
  };
  for (const ir::Node& node : schedule.graph.nodes) {
    if (node.op != ir::Op::checked || node.check() != watch.check) continue;
    const auto [value, condition, shown] = node.as<ir::Checked>();
    if (was_run(condition) && was_run(shown) && interpreter.value(condition)[0] == 0)
      return interpreter.value(shown)[0];
  }
  return std::nullopt;
}

}  // namespace

Error failed_check(const ir::Graph& model, const Snapshots& inputs, int code, const kernels::Slice& slice,
                   std::optional<kernels::u64> sample) {
  const int number = kernels::max_code - code;
  const ir::CheckInfo& check = model.symbols->checks[number];
  const ir::Schedule schedule(model);
  const bool single = model.symbols->precision == Precision::float32;
  std::optional<double> shown =
      replay(schedule, inputs, slice, {number, sample.value_or(0), false, {}}, sample.has_value());
  const bool only_in_float = !shown && single;
  if (only_in_float)
    shown = replay(schedule, inputs, slice, {number, sample.value_or(0), true, {}}, sample.has_value());
  const bool has_cause = shown && !std::isfinite(*shown) && sample;
  const std::optional<Blame> cause = has_cause ? blame_check({model, inputs, slice, *sample, number}) : std::nullopt;
  return Error(fmt::format(
      "{}{} is {}{}; it must be {}. {}{}{}", check.place.line == 0 ? "" : check.place.text() + ": ", check.subject,
      shown ? show(*shown) : "invalid", sample ? fmt::format(" in sample {}", *sample) : "", check.rule, check.remedy,
      cause ? fmt::format(" It starts at {}, where {}.", cause->place.text(), cause->text) : "",
      only_in_float && shown ? " Rounding causes this, so Precision::float64 may cure it." : ""));
}

NonFiniteSample find_non_finite(backend::Executable& executable, const ir::Symbols& symbols, kernels::Slice slice,
                                const backend::Resources& resources, std::span<const double> totals) {
  using kernels::simd::all_finite;
  const std::size_t width = symbols.row_width() + slice.cost_columns;
  for (; all_finite(totals.first(width)); totals = totals.subspan(width)) slice.begin += slice.segment;
  slice.end = std::min(slice.end, slice.begin + slice.segment);

  // One bad cost spoils the baseline, and so the gradient, of its whole group. It is the one to name.
  const auto costs_are_finite = [&](std::span<const double> row) {
    return std::ranges::all_of(
        symbols.slots, [&](const ir::Slot& slot) { return !slot.holds_costs || std::isfinite(row[slot.offset]); });
  };
  const bool in_cost = !costs_are_finite(totals);
  while (slice.end - slice.begin > 1) {
    kernels::Slice half = slice;
    half.end = slice.begin + (slice.end - slice.begin) / 2;
    totals = executable.run(half, resources).totals;
    const bool is_clean = in_cost ? costs_are_finite(totals) : all_finite(totals);
    (is_clean ? slice.begin : slice.end) = half.end;
  }
  totals = executable.run(slice, resources).totals;
  return {slice.begin, {totals.begin(), totals.end()}};
}

}  // namespace montegrad::engine
