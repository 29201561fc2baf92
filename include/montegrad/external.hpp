// Gradients of costs that your own code computes: a simulator, a network, or a CUDA kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "montegrad/program.hpp"
#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {

struct ExternalOptions {
  /// With Device::gpu the buffers are in device memory. Otherwise, `automatic` included, they are in host memory.
  CompileOptions compile{};
  /// Whether you also give the derivative of the cost in each element of the draw. If so, continuous draws are
  /// pathwise, and the cost must not jump. If not, they are scored.
  bool has_draw_gradients = false;
  /// Parameters that your cost reads itself. You give its derivative in each of their elements, in this order.
  std::vector<AnyParam> direct_params{};
};

/// Your memory for one chunk of samples, a row for each. It must hold at least 32. `T` is float under
/// Precision::float32, and double under float64.
template <class T>
struct ExternalBuffers {
  std::span<T> draws;               ///< The library fills these, `draw_size()` to a row.
  std::span<T> costs;               ///< You fill these, one to a row. Its size is the number of rows.
  std::span<T> draw_gradients{};    ///< You fill these if `has_draw_gradients`, `draw_size()` to a row.
  std::span<T> direct_gradients{};  ///< You fill these if there are `direct_params`.
  /// A cudaStream_t. The library's kernels run on it, so yours need only be enqueued on it too.
  void* cuda_stream = nullptr;
};

/// The rows of the buffers that are in use.
struct Chunk {
  std::uint64_t first_sample = 0;
  std::size_t samples = 0;
};

/// One sample of a cost computed on the host. Fill the gradients that the program was compiled to take.
struct ExternalSample {
  std::uint64_t index = 0;
  std::span<const double> draw;
  std::span<double> draw_gradient;
  std::span<double> direct_gradient;
};

/// Copies share it. It may be used from several threads, whose runs take turns.
class ExternalProgram {
 public:
  /// The number of elements in one draw.
  int draw_size() const;
  const std::vector<DrawReport>& draws() const;

  /// Calls `cost` once for each sample, in order and on this thread. Not for Device::gpu.
  Estimate estimate(const std::function<double(const ExternalSample&)>& cost, const RunOptions& options = {}) const;

  /// For each chunk in turn: fills the draws, calls `evaluate`, and reads what that left in the other buffers.
  Estimate estimate(const ExternalBuffers<float>& buffers, const std::function<void(const Chunk&)>& evaluate,
                    const RunOptions& options = {}) const;
  Estimate estimate(const ExternalBuffers<double>& buffers, const std::function<void(const Chunk&)>& evaluate,
                    const RunOptions& options = {}) const;

 private:
  friend detail::Access;
  explicit ExternalProgram(std::shared_ptr<detail::ExternalEngine> engine) : engine_(std::move(engine)) {}
  detail::Shared<detail::ExternalEngine> engine_;
};

namespace detail {

ExternalProgram compile_external(const std::function<Vector()>& model, const ExternalOptions& options, Place place);

std::vector<double> simulate(const std::function<Vector()>& model, std::uint64_t samples, std::uint64_t seed,
                             Place place);

template <class T>
Vector as_draw(const T& result, Place place) {
  if constexpr (Distribution<T>) {
    return as_draw(sample(result, Estimator::automatic, place), place);
  } else if constexpr (std::is_convertible_v<T, Real>) {
    return {Real(result)};
  } else {
    return result;
  }
}

}  // namespace detail

/// `model` returns a distribution, or a Real, Int or Vector that it has drawn itself. Any `add_cost` in it joins your
/// cost in the objective.
template <class Model>
ExternalProgram compile_external(Model&& model, const ExternalOptions& options = {}, Place place = Place::current()) {
  return detail::compile_external([&] { return detail::as_draw(model(), place); }, options, place);
}

/// What `model` returns in each sample, row after row: for plots and predictions. It runs on the CPU, in float64.
template <class Model>
std::vector<double> simulate(Model&& model, std::uint64_t samples, std::uint64_t seed = 0,
                             Place place = Place::current()) {
  return detail::simulate([&] { return detail::as_draw(model(), place); }, samples, seed, place);
}

}  // namespace MONTEGRAD_API montegrad
