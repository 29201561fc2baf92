// One trace gives two programs. The first writes a chunk's draws to the caller's buffer. The second makes the same
// draws again, which costs less than reading them and keeps their latent form, and reads the caller's costs.
#include "montegrad/external.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "host/ir/limits.hpp"
#include "host/programs/simulation.hpp"
#include "montegrad/math.hpp"

namespace montegrad::detail {
namespace {

/// cudaStreamLegacy. A null stream would mean the program's own, which does not wait for the default stream.
void* const default_cuda_stream = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr)

Vector read_finite(Stream stream, int length, const Vector& source, const char* what, Place place) {
  trace::Tracer& t = trace::Tracer::at(place);
  const auto values =
      t.wrap<Vector>(t.b.make(ir::Op::read, ir::Type::real, length, {t.node(source)}, ir::with::stream(stream)));
  const Real size = max(abs(values));
  return require(values, size < std::numeric_limits<double>::infinity(), length == 1 ? values[Index(0, place)] : size,
                 {what, "finite", "Fill every row of the chunk, and give a run that fails a large finite cost."},
                 place);
}

/// Worth 0, with the gradient `slopes` in x.
Real linear_term(const Vector& slopes, const Vector& x, Place place) {
  return dot(slopes, x - stop_gradient(x), place);
}

}  // namespace

class ExternalEngine {
 public:
  struct Shape {
    int draw = 0;
    int draw_gradient = 0;
    int direct_gradient = 0;
  };

  ExternalEngine(const TracedModel& whole, const Shape& row, const CompileOptions& options)
      : shape(row),
        precision(options.precision),
        drawer_(half(whole, true), options),
        estimator_(half(whole, false), options) {}

  const Engine& estimator() const { return estimator_; }

  template <class T>
  Estimate estimate(const ExternalBuffers<T>& buffers, const std::function<void(const Chunk&)>& evaluate,
                    const RunOptions& options) {
    validate(buffers);
    const Engine::Turn turn(estimator_);
    const engine::Partition partition = estimator_.partition({options.samples}, std::bit_floor(buffers.costs.size()));
    const engine::Snapshots inputs = estimator_.read_inputs(partition);
    estimator_.start(partition, inputs, options);
    drawer_.start(partition, inputs, options);

    const backend::Resources resources{options.threads,
                                       buffers.cuda_stream != nullptr ? buffers.cuda_stream : default_cuda_stream};
    const std::uint64_t segment = partition.grain.longest_segment;
    std::uint64_t done = 0;
    while (done < partition.samples) {
      kernels::Slice slice = partition.slice(options.seed, done, buffers.costs.size(), segment);
      slice.streams_from = slice.begin;
      const std::span<T> streams[] = {buffers.draws, buffers.costs, buffers.draw_gradients, buffers.direct_gradients};
      std::ranges::transform(streams, slice.streams, [](std::span<T> stream) { return stream.data(); });
      // A row that the caller skips is then an error, and not the last chunk's value.
      for (const std::span<T> stream : std::span(streams).subspan(1)) {
        if (!stream.empty()) drawer_.build().executable->fill_with_nan(std::as_writable_bytes(stream), resources);
      }
      drawer_.run(slice, resources);
      evaluate({slice.begin, slice.end - slice.begin});
      estimator_.run(slice, resources);
      done = slice.end;
      if (options.on_progress && !options.on_progress({done, partition.samples})) break;
    }
    return estimator_.finish(done, options);
  }

  const Shape shape;
  const Precision precision;

 private:
  template <class T>
  void validate(const ExternalBuffers<T>& buffers) const {
    if ((precision == Precision::float32) != std::is_same_v<T, float>) {
      throw Error(
          fmt::format("The buffers hold {}; they must match the program's precision. Change them, or the precision.",
                      std::is_same_v<T, float> ? "float" : "double"));
    }
    const std::size_t rows = buffers.costs.size();
    if (rows < kernels::max_group) {
      throw Error(fmt::format("The costs buffer has {} rows; it must have at least {}. A few thousand is efficient.",
                              rows, kernels::max_group));
    }
    const auto require_usable = [&](std::span<T> buffer, const char* name, std::size_t width, const char* remedy) {
      if (!buffer.empty() && !drawer_.build().executable->can_reach(buffer.data())) {
        throw Error(
            fmt::format("The {} buffer is not in this GPU's memory; a program on the GPU needs it there. Use "
                        "cudaMalloc on that GPU, or compile for Device::cpu.",
                        name));
      }
      if (buffer.size() == rows * width) return;
      throw Error(
          fmt::format("The {} buffer has {} elements; it must have {}, which is {} for each of the {} costs. {}", name,
                      buffer.size(), rows * width, width, rows, remedy));
    };
    require_usable(buffers.costs, "costs", 1, "");
    require_usable(buffers.draws, "draws", shape.draw, "Size it with draw_size().");
    require_usable(buffers.draw_gradients, "draw_gradients", shape.draw_gradient,
                   "Resize it, or change has_draw_gradients.");
    require_usable(buffers.direct_gradients, "direct_gradients", shape.direct_gradient,
                   "Resize it, or change direct_params.");
  }

  Engine drawer_;
  Engine estimator_;
};

ExternalProgram compile_external(const std::function<Vector()>& model, const ExternalOptions& options, Place place) {
  ExternalEngine::Shape shape;
  const auto with_outside_cost = [&] {
    const Vector z = model();
    shape.draw = write_draw(z, place);
    trace::Tracer& t = trace::Tracer::at(place);

    // Scores are credited through stop_gradient, but the analysis sees no jump behind it.
    const Vector frozen = stop_gradient(z);
    add_cost(read_finite(costs_stream, 1, options.has_draw_gradients ? frozen : z, "the cost", place)[Index(0, place)]);
    if (options.has_draw_gradients) {
      shape.draw_gradient = z.size();
      add_cost(linear_term(read_finite(draw_gradients_stream, z.size(), frozen, "a draw gradient", place), z, place));
    }
    std::optional<Vector> direct;
    for (const AnyParam& param : options.direct_params) {
      const auto values = t.wrap<Vector>(t.input(Access::state(param)));
      direct = direct ? concat(*direct, values) : values;
    }
    if (!direct) return;
    shape.direct_gradient = direct->size();
    add_cost(linear_term(read_finite(direct_gradients_stream, direct->size(), frozen, "a direct gradient", place),
                         *direct, place));
  };
  const TracedModel whole(with_outside_cost, options.compile, false);
  return Access::make<ExternalProgram>(std::make_shared<ExternalEngine>(whole, shape, options.compile));
}

namespace {

template <class T>
Estimate sample_by_sample(ExternalEngine& engine, const std::function<double(const ExternalSample&)>& cost,
                          const RunOptions& options) {
  const ExternalEngine::Shape& shape = engine.shape;
  constexpr std::size_t chunk_elements = 1 << 14;
  const std::size_t rows =
      std::max<std::size_t>(chunk_elements / (shape.draw + shape.direct_gradient), kernels::max_group);
  std::vector<T> draws(rows * shape.draw), costs(rows), draw_gradients(rows * shape.draw_gradient),
      direct_gradients(rows * shape.direct_gradient);
  std::vector<double> draw(shape.draw), draw_gradient, direct_gradient;
  const auto evaluate = [&](const Chunk& chunk) {
    for (std::size_t row = 0; row < chunk.samples; ++row) {
      std::copy_n(&draws[row * draw.size()], draw.size(), draw.begin());
      draw_gradient.assign(shape.draw_gradient, std::numeric_limits<double>::quiet_NaN());
      direct_gradient.assign(shape.direct_gradient, std::numeric_limits<double>::quiet_NaN());
      costs[row] = static_cast<T>(cost({chunk.first_sample + row, draw, draw_gradient, direct_gradient}));
      std::ranges::copy(draw_gradient, draw_gradients.data() + row * draw_gradient.size());
      std::ranges::copy(direct_gradient, direct_gradients.data() + row * direct_gradient.size());
    }
  };
  return engine.estimate<T>({draws, costs, draw_gradients, direct_gradients}, evaluate, options);
}

}  // namespace
}  // namespace montegrad::detail

namespace montegrad {

int ExternalProgram::draw_size() const { return engine_->shape.draw; }
const std::vector<DrawReport>& ExternalProgram::draws() const { return engine_->estimator().model().draws; }

Estimate ExternalProgram::estimate(const std::function<double(const ExternalSample&)>& cost,
                                   const RunOptions& options) const {
  if (engine_->estimator().build().device == Device::gpu) {
    throw Error(
        "A cost on the host was given to a program on the GPU, whose draws are in device memory. Pass device "
        "buffers, or compile it for Device::cpu.");
  }
  const auto engine = engine_;  // a callback may replace or destroy this program
  return engine->precision == Precision::float32 ? detail::sample_by_sample<float>(*engine, cost, options)
                                                 : detail::sample_by_sample<double>(*engine, cost, options);
}

Estimate ExternalProgram::estimate(const ExternalBuffers<float>& buffers,
                                   const std::function<void(const Chunk&)>& evaluate, const RunOptions& options) const {
  const auto engine = engine_;
  return engine->estimate(buffers, evaluate, options);
}

Estimate ExternalProgram::estimate(const ExternalBuffers<double>& buffers,
                                   const std::function<void(const Chunk&)>& evaluate, const RunOptions& options) const {
  const auto engine = engine_;
  return engine->estimate(buffers, evaluate, options);
}

}  // namespace montegrad
