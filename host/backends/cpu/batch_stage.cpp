#include "host/backends/cpu/batch_stage.hpp"

#include "host/backends/cpu/native/native.hpp"
#include "host/backends/cpu/tiles/memory.hpp"
#include "host/ir/operands.hpp"

namespace montegrad::cpu {
namespace {

constexpr std::int64_t max_rows = 1024;

int widest_batch_tile(const Code& code) {
  constexpr std::int64_t doubles_in_cache = 4096, most_batches = 256;
  return static_cast<int>(std::bit_floor<std::uint64_t>(
      std::clamp<std::int64_t>(doubles_in_cache / code.rows, kernels::simd::lane_multiple, most_batches)));
}

}  // namespace

struct BatchStage::State {
  const ir::Schedule& schedule;
  Code code;
  int widest = widest_batch_tile(code);
  NativeCode native{code, true};
  Uniforms<double> uniforms{code};
  TileMemory<double> memory{code, uniforms, widest};
};

BatchStage::BatchStage(std::unique_ptr<State> state) : state_(std::move(state)) {}
BatchStage::~BatchStage() = default;

std::unique_ptr<BatchStage> BatchStage::compile(const ir::Schedule& s, std::span<const int> columns) {
  const auto is_run_stage_tape = [&](ir::Id id) {
    return s[id].op == ir::Op::recall && s.stage[s[id].as<ir::Recall>().loop] == ir::Stage::run;
  };
  for (ir::Id id = 0; id < s.graph.size(); ++id) {
    if (s.live[id] && s.stage[id] == ir::Stage::batch && is_run_stage_tape(id)) return nullptr;
  }
  Code code = generate_for_batches(s, columns);
  if (code.rows + code.tape_rows > max_rows) return nullptr;
  return std::unique_ptr<BatchStage>(new BatchStage(std::make_unique<State>(s, std::move(code))));
}

void BatchStage::bind(ir::Id uniform, std::span<const double> values) {
  state_->uniforms.bind(uniform, state_->schedule[uniform].type, values);
}

void BatchStage::run(const BatchRows& rows) {
  TileMemory<double>& memory = state_->memory;
  kernels::simd::Tile& tile = memory.tile;
  const auto batches = static_cast<int>(rows.weights.size());
  const int lanes =
      std::clamp(static_cast<int>(std::bit_ceil(rows.weights.size())), kernels::simd::lane_multiple, state_->widest);
  if (lanes != tile.lanes) {
    memory.set_lanes(lanes);
    std::ranges::fill(memory.rows(), 0);  // for the lanes that have no batch
  }
  const auto instructions = state_->native.instructions({lanes, lanes});
  tile.row_width = state_->schedule.symbols().row_width();
  tile.output_step = rows.column_step;
  for (int first = 0; first < batches; first += lanes) {
    tile.end = std::min(lanes, batches - first);
    tile.batch_totals = rows.totals.data() + first * tile.row_width;
    tile.outputs = rows.outputs + first;
    std::copy_n(&rows.weights[first], tile.end, at<double>(tile, state_->code.weights));
    memory.run(instructions);
  }
}

}  // namespace montegrad::cpu
