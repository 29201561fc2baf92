#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "montegrad/inputs.hpp"

namespace MONTEGRAD_API montegrad {

enum class Device : std::uint8_t {
  automatic,  ///< The GPU if there is one that can run the model and the run is large enough to gain, otherwise the
              ///< CPU.
  gpu,        ///< An error, which says why, if there is none.
  cpu,        ///< SIMD on all cores.
  reference,  ///< Scalar, in double precision, and slow. For checking the others.
};

/// Of each sample's arithmetic. Totals are always double.
enum class Precision : std::uint8_t { float32, float64 };

enum class Estimator : std::uint8_t {
  automatic,  ///< Pathwise where that is unbiased, otherwise score.
  pathwise,   ///< Differentiates through the draw.
  score,      ///< Weights the derivative of the log density by the costs that depend on the draw.
  enumerate,  ///< Sums over every outcome of a small finite support.
};

/// How a scored draw gets its gradient. The last two replay what follows the draw, and need no baseline.
enum class Scoring : std::uint8_t {
  plain,           ///< The score function.
  disarm,          ///< For Bernoulli draws: the difference from an antithetic copy of them all.
  measure_valued,  ///< For Normal, Poisson and Bernoulli draws: a difference for each argument.
};

enum class Sampling : std::uint8_t {
  independent,
  antithetic,  ///< Odd samples mirror the noise of the even sample before them.
  sobol,       ///< Scrambled Sobol points, with a fresh scramble for each batch.
};

/// How the gradient allows for a jump that a parameter moves samples across.
enum class Jumps : std::uint8_t {
  automatic,  ///< The score function if that covers every jump of the model, otherwise as `boundary`.
  boundary,   ///< Adds each jump's boundary term to the pathwise derivative. A jump that can have none is scored.
};

/// The mean cost that earlier runs credited to each scored draw, step by step. It serves one model. Copies share
/// it, and each run of a program that uses it updates it afterwards.
class MovingAverage {
 public:
  /// Each run multiplies the weight of those before it by `decay`, from 0 up to but not including 1.
  explicit MovingAverage(double decay = 0.9);
  /// Empty before the first run, which uses a baseline of 0.
  std::vector<double> values() const;
  void reset();

 private:
  friend detail::Access;
  detail::Shared<detail::AverageState> state_;
};

/// What is subtracted from the costs credited to a scored draw. It changes the variance, never the mean.
class Baseline {
 public:
  static const Baseline none;
  /// The mean over the other samples in a group of up to 32. The default.
  static const Baseline leave_one_out;
  static Baseline constant(double value);
  static Baseline moving_average(const MovingAverage& state);

 private:
  friend detail::Access;
  enum class Kind : std::uint8_t { none, leave_one_out, constant, moving_average };
  explicit constexpr Baseline(Kind kind) noexcept : kind_(kind) {}
  Kind kind() const { return kind_; }

  Kind kind_;
  double constant_ = 0;
  detail::Shared<detail::AverageState> average_;
};

/// One parameter's part of the vector in a Hessian-vector product. It is Data, so it may change between runs.
class Along {
 public:
  template <class T>
  Along(const Param<T>& param, const Data<T>& direction) : param_(param), direction_(direction) {}

 private:
  friend detail::Access;
  detail::UntypedInput param_, direction_;
};

struct CompileOptions {
  Device device = Device::automatic;
  Precision precision = Precision::float32;
  Baseline baseline = Baseline::leave_one_out;
  Sampling sampling = Sampling::independent;
  /// For the continuous draws that name no estimator of their own. It may be `automatic`, `pathwise` or `score`.
  Estimator estimator = Estimator::automatic;
  /// Which GPU, in CUDA's numbering. By default the calling thread's current one.
  std::optional<int> gpu_index{};
  Jumps jumps = Jumps::automatic;
  /// The parameters that `Estimate::hessian` covers. Each of their elements takes one more pass over the samples.
  std::vector<AnyParam> hessian{};
  /// The vector for `Estimate::hessian_product`, which takes one more pass whatever its size.
  std::vector<Along> hessian_along{};
  /// No result has a gradient, so nothing is refused for its jumps.
  bool value_only = false;
  /// Importance sampling for a rare event: a pilot run moves the normal noise to where the results are largest.
  bool shift_normals = false;
  /// For the draws that have it, and name no estimator of their own. Those are then never pathwise.
  Scoring scoring = Scoring::plain;
};

struct Progress {
  std::uint64_t done = 0;  ///< Samples.
  std::uint64_t total = 0;
};

struct RunOptions {
  std::uint64_t samples = std::uint64_t{1} << 16;
  /// The same seed and sample count give the same bits on the same kind of device.
  std::uint64_t seed = 0;
  /// For the CPU. 0 means every core. The result does not depend on it.
  int threads = 0;
  /// Called on the calling thread about ten times a second. Return false to stop: the estimate then covers the
  /// samples done, and has a warning that says so.
  std::function<bool(const Progress&)> on_progress{};
  /// Keeps what `Estimate::minus` and `Estimate::covariance_with` need. A program with outputs, `across` or second
  /// derivatives always does.
  bool keep_batches = false;
};

}  // namespace MONTEGRAD_API montegrad
