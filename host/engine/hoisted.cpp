#include "host/engine/hoisted.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "host/backends/cpu/arrays/machine.hpp"
#include "host/ir/limits.hpp"
#include "host/ir/work.hpp"

namespace montegrad::engine {

using ir::Id;
using ir::Op;
using ir::Stage;

namespace {

/// The interpreter takes an element at a time, and copies a loop's state at every step.
bool is_worth_arrays(const ir::Schedule& s) {
  constexpr double fewest_elements = 4096, fewest_per_node = 8;
  double elements = 0, nodes = 0;
  for (Id id = 0; id < s.graph.size(); ++id) {
    if (!s.live[id] || s.stage[id] == Stage::sample) continue;
    elements += std::max<double>(ir::work_of(s.graph, id), s[id].length) * ir::repeats_of(s.graph, s[id].region);
    ++nodes;
  }
  return elements > std::max(fewest_elements, fewest_per_node * nodes);
}

}  // namespace

Hoisted::Hoisted(const Build& build)
    : build_(build),
      s_(*build.schedule),
      interpreter_(s_),
      inputs_read_(ir::find_inputs_read(s_.graph, s_.live, s_.stage)) {
  std::int64_t values = 0;
  std::int64_t values_per_batch = 1;
  for (Id id = 0; id < s_.graph.size(); ++id) {
    if (!s_.live[id] || s_.stage[id] == Stage::sample || s_[id].op == Op::input) continue;
    const bool is_in_place = s_[id].op == Op::scatter_add && s_.stage[id] == Stage::batch && s_.dies_at(s_[id][0], id);
    const std::int64_t size = is_in_place ? 0 : s_[id].length + s_.tape_length(id);
    values += size;
    if (s_.stage[id] == Stage::batch) values_per_batch += size;
  }
  if (values > ir::limits::hoisted_values) {
    throw Error(
        fmt::format("The part of the model that has no draws needs {} values, tape included; the limit is {}. "
                    "Give fold fewer steps, or use smaller arrays.",
                    values, ir::limits::hoisted_values));
  }
  constexpr std::int64_t values_in_cache = 4096;
  batches_at_once_ = static_cast<int>(std::max<std::int64_t>(values_in_cache / values_per_batch, 1));
  interpreter_.slice = {.end = 1, .segment = 1};
  if (build.arrays == nullptr && build.device != Device::reference && is_worth_arrays(s_)) {
    own_arrays_ = std::make_unique<arrays::Stages>(s_, cpu::array_machine(s_.symbols()),
                                                   habits_of(Device::cpu).blocking, arrays::Reader::lanes);
  }
  arrays_ = build.arrays != nullptr ? &build.arrays->stages() : own_arrays_.get();
}

int Hoisted::update(const Snapshots& inputs, int threads) {
  const bool all = !std::exchange(is_current_, false);
  std::uint64_t changed = 0;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!all && inputs[k] == inputs_[k]) continue;
    changed |= ir::bit_of_input(k);
    if (arrays_ != nullptr) arrays_->machine().set_input(static_cast<int>(k), *inputs[k]);
  }
  const auto is_stale = [&](Id id) { return all || (inputs_read_[id] & changed) != 0; };
  inputs_ = inputs;
  threads_ = threads;

  interpreter_.fault = kernels::no_fault;
  if (arrays_ != nullptr) {
    arrays_->run_stage(all ? std::nullopt : std::optional(changed), threads);
  } else {
    for (const Id id : s_.nodes_of(Stage::run)) {
      if (is_stale(id)) s_[id].op == Op::input ? interpreter_.set(id, *inputs[s_[id].input()]) : interpreter_.run(id);
    }
  }
  const kernels::u64 fault =
      arrays_ != nullptr && (all || changed != 0) ? arrays_->machine().take_fault() : interpreter_.fault;
  if (fault != kernels::no_fault) return kernels::max_code - static_cast<int>(fault);
  for (const Id id : s_.uniforms_of(Stage::sample)) {
    if (build_.arrays == nullptr && is_stale(id)) build_.executable->bind(id, value(id));
  }
  for (const Id id : s_.uniforms_of(Stage::batch)) {
    if (on_simd_ && is_stale(id)) on_simd_->bind(id, value(id));
  }
  is_current_ = true;
  return 0;
}

void Hoisted::forget_parameters() {
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    if (s_.symbols().inputs[k].is_param) inputs_[k] = nullptr;
  }
}

std::span<const double> Hoisted::value(Id uniform) const {
  if (arrays_ == nullptr) return interpreter_.value(uniform);
  const arrays::Kept& kept = arrays_->lowering().kept;
  const int number = kept.for_reader.at(uniform).buffer;
  const arrays::Buffer& buffer = kept.buffers[number];
  return std::span(
      buffer.home == arrays::Buffer::Home::input ? inputs_[buffer.place]->data() : arrays_->machine().kept(number),
      s_[uniform].length);
}

void Hoisted::place_outputs(std::vector<int> columns, bool may_use_simd) {
  output_columns_ = std::move(columns);
  if (may_use_simd && build_.arrays == nullptr) on_simd_ = cpu::BatchStage::compile(s_, output_columns_);
}

std::span<const double> Hoisted::run_batch_arrays(std::span<const double> totals, double weight, int rows) {
  constexpr arrays::Size worth_threads = 16384;
  arrays::Machine& machine = arrays_->machine();
  const arrays::Size width = s_.symbols().row_width(), results = arrays_->lowering().results;
  arrays_->batch_stage({.weight = weight,
                        .totals = machine.upload(totals.first(rows * width)),
                        .results = machine.reserve(results_, rows * results),
                        .copies = rows,
                        .totals_step = width,
                        .results_step = results,
                        .threads = rows * width < worth_threads && rows > 1 ? 1 : threads_});
  return machine.download(results_, rows * results);
}

std::vector<detail::Gradient::Part> Hoisted::pull_back_in_place(std::span<const double> totals, double weight) {
  const std::span<const double> results = run_batch_arrays(totals, weight, 1);
  std::vector<detail::Gradient::Part> parts;
  for (const auto& [is_total, first, length] : arrays_->lowering().outputs)
    parts.push_back({&(is_total ? totals : results)[first], is_total ? weight : 1});
  return parts;
}

void Hoisted::pull_back_as_arrays(const cpu::BatchRows& rows) {
  constexpr arrays::Size most_results = 1 << 20;
  const arrays::Lowering& lowering = arrays_->lowering();
  const arrays::Size width = s_.symbols().row_width(), most = most_results / (lowering.results + 1) + 1;
  for (arrays::Size first = 0, count = 0; first < std::ssize(rows.weights); first += count) {
    const double weight = rows.weights[first];
    count = std::min(std::ranges::count(rows.weights.subspan(first), weight), most);  // only the last may differ
    const std::span<const double> totals = rows.totals.subspan(first * width);
    const std::span<const double> results = run_batch_arrays(totals, weight, static_cast<int>(count));
    for (arrays::Size row = 0; row < count; ++row) {
      for (std::size_t k = 0; k < lowering.outputs.size(); ++k) {
        const auto [is_total, place, length] = lowering.outputs[k];
        const auto from = is_total ? totals.subspan(row * width + place, length)
                                   : results.subspan(row * lowering.results + place, length);
        std::ranges::transform(from, &rows.outputs[(first + row) * rows.batch_step + output_columns_[k]],
                               [scale = is_total ? weight : 1](double x) { return x * scale; });
      }
    }
  }
}

void Hoisted::pull_back(const cpu::BatchRows& rows) {
  if (on_simd_) return on_simd_->run(rows);
  if (arrays_ != nullptr) return pull_back_as_arrays(rows);
  const std::ptrdiff_t batches = std::ssize(rows.weights);
  for (std::ptrdiff_t first = 0; first < batches; first += batches_at_once_) {
    interpreter_.lanes = std::min(batches_at_once_, static_cast<int>(batches - first));
    interpreter_.batch_totals = rows.totals.data() + first * s_.symbols().row_width();
    interpreter_.weights = &rows.weights[first];
    for (const Id id : s_.nodes_of(Stage::batch)) {
      if (s_[id].op != Op::output) {
        interpreter_.run(id);
        continue;
      }
      for (int lane = 0; lane < interpreter_.lanes; ++lane) {
        std::ranges::copy(interpreter_.value(s_[id][0], lane),
                          &rows.outputs[(first + lane) * rows.batch_step + output_columns_[s_[id].output()]]);
      }
    }
  }
}

std::vector<double> Hoisted::random_columns() const {
  const ir::Flags random = ir::find_downstream(
      s_.graph, [&](Id id) { return s_[id].op == Op::noise || s_[id].op == Op::sobol || s_[id].op == Op::read; },
      ir::every_edge);
  std::vector<double> row(s_.symbols().row_width());
  for (Id id = 0; id < s_.graph.size(); ++id) {
    if (!random[id] || !ir::is_accumulation(s_[id].op)) continue;
    const ir::Slot& slot = s_.symbols().slots[s_[id].slot()];
    for (int k = slot.offset; k < slot.offset + slot.length; ++k) row[k] = 1e30 * (2 + std::sin(k + 1));
  }
  return row;
}

}  // namespace montegrad::engine
