#include "host/programs/simulation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/ir/limits.hpp"
#include "montegrad/external.hpp"

namespace montegrad::detail {

int write_draw(const Vector& z, Place place) {
  trace::Tracer& t = trace::Tracer::at(place);
  const auto is_enumerated = [](const ir::DrawInfo& draw) { return draw.requested == Estimator::enumerate; };
  if (std::ranges::any_of(t.b.symbols().draws, is_enumerated)) {
    t.fail(
        "a draw is enumerated; draws that leave the library have one row for each sample. Use Estimator::automatic.");
  }
  t.b.make(ir::Op::write, {t.node(z)}, ir::with::stream(draws_stream));
  return z.size();
}

TracedModel half(TracedModel whole, bool writes_draws) {
  whole.model = passes::half_of(whole.model, writes_draws);
  return whole;
}

Simulation::Simulation(const std::function<Vector()>& model, Place place) : place_(place) {
  CompileOptions options{.device = Device::cpu, .precision = Precision::float64};
  const TracedModel traced = half(TracedModel([&] { width_ = write_draw(model(), place); }, options, false), true);
  try {
    engine_ = std::make_unique<Engine>(traced, options);
  } catch (const ir::TooLargeForLanes&) {
    options.device = Device::reference;
    engine_ = std::make_unique<Engine>(traced, options);
  }
  inputs_ = engine_->read_inputs(engine_->partition({1}));
}

std::vector<double> Simulation::rows(std::uint64_t samples, std::uint64_t seed, int threads) {
  const Engine::Turn turn(*engine_);
  const engine::Partition partition = engine_->partition({samples});
  if (std::cmp_greater(partition.samples, ir::limits::array_length / width_)) {
    throw Error(fmt::format(
        "{}: simulate was asked for {} rows of {}; the limit is {} values. Use compile_external, which works in "
        "chunks.",
        place_.text(), partition.samples, width_, ir::limits::array_length));
  }
  std::vector<double> rows(partition.samples * width_);
  engine_->start(partition, inputs_, {.threads = threads});
  for (std::uint64_t done = 0; done < partition.samples;) {
    kernels::Slice slice = partition.slice(seed, done, partition.samples, partition.grain.longest_segment);
    slice.streams[draws_stream] = rows.data();
    engine_->run(slice, {.threads = threads});
    done = slice.end;
  }
  return rows;
}

std::vector<double> simulate(const std::function<Vector()>& model, std::uint64_t samples, std::uint64_t seed,
                             Place place) {
  return Simulation(model, place).rows(samples, seed);
}

}  // namespace montegrad::detail
