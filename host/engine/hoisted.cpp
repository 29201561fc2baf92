#include "host/engine/hoisted.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "host/ir/limits.hpp"

namespace montegrad::engine {

using ir::Id;
using ir::Op;
using ir::Stage;

namespace {

std::uint64_t bit_of(std::size_t input) { return std::uint64_t{1} << input % 64; }

}  // namespace

Hoisted::Hoisted(const ir::Schedule& schedule)
    : s_(schedule), interpreter_(schedule), depends_on_(schedule.graph.size()) {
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

  ir::forward_to_fixpoint(s_.graph, [&](Id id) {
    if (!s_.live[id] || s_.stage[id] != Stage::run) return false;
    std::uint64_t inputs = depends_on_[id] | (s_[id].op == Op::input ? bit_of(s_[id].input()) : 0);
    for (const Id x : s_[id].operands) inputs |= depends_on_[x];
    bool changed = std::exchange(depends_on_[id], inputs) != inputs;
    if (s_[id].region != ir::top) {
      std::uint64_t& of_loop = depends_on_[s_.graph.loops[s_[id].region].node];
      changed |= (inputs & ~of_loop) != 0;
      of_loop |= inputs;
    }
    return changed;
  });
}

int Hoisted::update(const Snapshots& inputs, backend::Executable& executable) {
  std::uint64_t changed = 0;
  for (std::size_t k = 0; k < inputs_.size(); ++k) changed |= inputs[k] == inputs_[k] ? 0 : bit_of(k);
  const bool all = !std::exchange(is_current_, false);
  const auto is_stale = [&](Id id) { return all || (depends_on_[id] & changed) != 0; };
  inputs_ = inputs;

  interpreter_.fault = kernels::no_fault;
  for (const Id id : s_.nodes_of(Stage::run)) {
    if (!is_stale(id)) continue;
    s_[id].op == Op::input ? interpreter_.set(id, *inputs[s_[id].input()]) : interpreter_.run(id);
  }
  if (interpreter_.fault != kernels::no_fault) return kernels::max_code - static_cast<int>(interpreter_.fault);
  for (const Id id : s_.uniforms_of(Stage::sample)) {
    if (is_stale(id)) executable.bind(id, interpreter_.value(id));
  }
  for (const Id id : s_.uniforms_of(Stage::batch)) {
    if (on_simd_ && is_stale(id)) on_simd_->bind(id, interpreter_.value(id));
  }
  is_current_ = true;
  return 0;
}

void Hoisted::place_outputs(std::vector<int> columns, bool may_use_simd) {
  output_columns_ = std::move(columns);
  if (may_use_simd) on_simd_ = cpu::BatchStage::compile(s_, output_columns_);
}

void Hoisted::pull_back(const cpu::BatchRows& rows) {
  if (on_simd_) return on_simd_->run(rows);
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
