#include "host/backends/reference/executable.hpp"

#include <algorithm>

#include "host/interpreter/interpreter.hpp"
#include "host/ir/limits.hpp"

namespace montegrad::reference {
namespace {

class Reference : public backend::Executable {
 public:
  explicit Reference(const ir::Schedule& schedule) : schedule_(schedule), interpreter_(schedule) {
    std::int64_t elements = 0;
    for (ir::Id id = 0; id < schedule.graph.size(); ++id) {
      const bool is_stored = schedule.live[id] && schedule.stage[id] == ir::Stage::sample;
      if (is_stored) elements += schedule[id].length + schedule.tape_length(id);
    }
    // It reuses no storage, so it is allowed more.
    ir::require_sample_memory(elements * std::int64_t{sizeof(double)}, 2 * ir::limits::cpu_bytes_per_sample,
                              "reference device");
  }

  std::string device_name() const override { return "reference"; }
  backend::Grain grain(std::uint64_t /*samples*/, std::uint64_t /*batch*/) const override { return {1024, 1024, 1024}; }
  void bind(ir::Id uniform, std::span<const double> values) override { interpreter_.set(uniform, values); }

  backend::Sums run(const kernels::Slice& slice, const backend::Resources& /*resources*/) override {
    totals_.assign(std::size_t{1} * segment_count(slice) * schedule_.symbols().row_width(), 0);
    interpreter_.slice = slice;
    interpreter_.lanes = slice.group;
    interpreter_.fault = kernels::no_fault;
    const kernels::u64 start = slice.begin - slice.begin % slice.group;
    for (kernels::u64 first = start; first < slice.end && interpreter_.fault == kernels::no_fault;
         first += slice.group) {
      interpreter_.first_sample = first;
      interpreter_.totals = totals_.data() + (first - origin(slice)) / slice.segment * schedule_.symbols().row_width();
      interpreter_.run(schedule_.nodes_of(ir::Stage::sample));
    }
    return {totals_, interpreter_.fault};
  }

 private:
  const ir::Schedule& schedule_;
  Interpreter interpreter_;
  std::vector<double> totals_;
};

}  // namespace

std::unique_ptr<backend::Executable> compile(const ir::Schedule& schedule) {
  return std::make_unique<Reference>(schedule);
}

}  // namespace montegrad::reference
