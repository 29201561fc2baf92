#include "host/backends/cuda/codegen/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "host/ir/limits.hpp"
#include "kernels/cuda/launch.hpp"

namespace montegrad::cuda {
namespace {

using ir::Id;
using ir::Op;

constexpr std::size_t alignment = kernels::cuda::table_alignment;
constexpr std::size_t max_argument_bytes = 3072;  // of the 4096 that any kernel may take
constexpr std::size_t max_register_bytes = 288;   // 72 floats, beside what the model itself needs
constexpr std::size_t max_shared_bytes = 32 << 10;

std::size_t aligned(std::size_t bytes, std::size_t to) { return (bytes + to - 1) / to * to; }

void place_uniforms(const ir::Schedule& s, Layout& layout) {
  // Arguments live in constant memory, which serves one address at a time.
  ir::Flags is_gathered(s.graph.size());
  for (Id id = 0; id < s.graph.size(); ++id) {
    if (s.per_lane[id] && s.stage[id] == ir::Stage::sample && (s[id].op == Op::load || s[id].op == Op::search))
      is_gathered[s[id][0]] = 1;
  }
  std::vector<Id> by_size = s.uniforms_of(ir::Stage::sample);
  std::ranges::sort(by_size, {}, [&](Id id) { return std::pair(s[id].length, id); });
  for (const Id id : by_size) {
    if (s[id].op == Op::constant) continue;
    const std::size_t element = element_bytes(s, s[id].type);
    const std::size_t bytes = element * s[id].length;
    const std::size_t offset = aligned(layout.argument_bytes, element);
    if (offset + bytes <= max_argument_bytes && (!is_gathered[id] || s[id].length == 1)) {
      layout.uniforms[id] = {true, offset};
      layout.arguments.push_back(id);
      layout.argument_bytes = offset + bytes;
    } else {
      layout.uniforms[id] = {false, layout.table_bytes};
      layout.table_bytes += aligned(bytes, alignment);
    }
  }
  layout.argument_bytes = aligned(layout.argument_bytes + 1, alignment);
}

void place_sums(const ir::Schedule& s, Layout& layout) {
  const std::vector<ir::Slot>& slots = s.symbols().slots;
  constexpr int many = 5;
  struct Use {
    int slot = 0, times = 0;
    bool indexed = false;
  };
  std::vector<Use> uses(slots.size());
  for (const ir::Node& node : s.graph.nodes) {
    if (!ir::is_accumulation(node.op)) continue;
    layout.additions_per_sample += repeats_of(s.graph, node.region);
    Use& use = uses[node.slot()];
    use = {node.slot(), std::min(use.times + (node.region == ir::top ? 1 : many), many),
           use.indexed || s[node[0]].op != Op::constant};
  }
  std::ranges::sort(uses, {}, [&](const Use& use) { return std::pair(slots[use.slot].length, use.slot); });
  const std::size_t element = element_bytes(s, ir::Type::real);
  constexpr std::size_t threads = std::size_t{kernels::cuda::warps_per_block} * kernels::cuda::warp_size;
  for (const Use& use : uses) {
    int& used = use.indexed ? layout.table_cells : layout.register_sums;
    const int length = slots[use.slot].length;
    if (use.times == 0 || (used + length) * element > (use.indexed ? max_shared_bytes / threads : max_register_bytes))
      continue;
    (use.indexed ? layout.table_slots : layout.register_slots)[use.slot] = std::exchange(used, used + length);
    layout.flush_every_sample |= use.times == many;
  }
}

}  // namespace

std::size_t element_bytes(const ir::Schedule& schedule, ir::Type type) {
  return type == ir::Type::real && schedule.symbols().precision == Precision::float64 ? 8 : 4;
}

Layout::Layout(const ir::Schedule& schedule) : row_width(schedule.symbols().row_width()), work(work_of(schedule)) {
  // Rows cost too much memory past the first width. Past the second, clearing one may cost more than its samples do.
  constexpr int too_wide = 8192, wide = 1024;
  may_be_exact = row_width > too_wide || (row_width > wide && row_width > work.least);
  limbs = schedule.symbols().precision == Precision::float32 ? kernels::cuda::limb_format<float>
                                                             : kernels::cuda::limb_format<double>;
  place_uniforms(schedule, *this);
  place_sums(schedule, *this);
}

void require_few_operations(int operations) {
  if (operations <= ir::limits::gpu_operations) return;
  throw Error(
      fmt::format("The model's kernel has {} operations; the limit on the GPU is {}. A C++ loop is unrolled: write "
                  "it with sum or fold, or use Device::cpu.",
                  operations, ir::limits::gpu_operations));
}

void require_within_limits(const ir::Schedule& s) {
  int operations = 0;
  std::int64_t elements = 0;
  for (Id id = 0; id < s.graph.size(); ++id) {
    if (!s.live[id] || s.stage[id] != ir::Stage::sample) continue;
    ++operations;
    const bool is_alias = s[id].op == Op::result || (s[id].op == Op::scatter_add && s.dies_at(s[id][0], id)) ||
                          (s[id].op == Op::load && s.stage[s[id][0]] == ir::Stage::run);
    elements += s.tape_length(id) + (s[id].length > 1 && !is_alias && !ir::is_effect(s[id].op) ? s[id].length : 0);
  }
  require_few_operations(operations);
  ir::require_sample_memory(elements * static_cast<std::int64_t>(element_bytes(s, ir::Type::real)),
                            ir::limits::gpu_bytes_per_sample, "GPU");
}

}  // namespace montegrad::cuda
