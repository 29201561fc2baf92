#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "montegrad/estimate.hpp"
#include "montegrad/objective.hpp"
#include "montegrad/options.hpp"

namespace MONTEGRAD_API montegrad {

/// When `estimate_until` may stop: once every standard error is at most `std_error`, or `relative_error` times
/// the size of its mean.
struct Target {
  double std_error = 0;
  double relative_error = 0;
  /// The count doubles from here. Small counts can miss a rare event altogether.
  std::uint64_t min_samples = std::uint64_t{1} << 12;
  std::uint64_t max_samples = std::uint64_t{1} << 30;
  std::uint64_t seed = 0;
  int threads = 0;
  /// The gradients that must meet the target, as the value always must. By default all of them.
  std::vector<AnyParam> params{};
  /// As in RunOptions; `total` is the count being tried.
  std::function<bool(const Progress&)> on_progress{};
};

struct TargetResult {
  Estimate estimate;
  /// False if the budget ran out, or the run was stopped. A zero error on a random term never meets a target.
  bool met;
};

/// The totals of some of one run's samples. It never changes, and is cheap to copy.
class Share {
 public:
  std::uint64_t samples() const;

 private:
  friend detail::Access;
  explicit Share(std::shared_ptr<const detail::ShareState> state) : state_(std::move(state)) {}
  detail::Shared<const detail::ShareState> state_;
};

/// A compiled model. Copies share it. It may be used from several threads, whose runs take turns.
class Program {
 public:
  /// Reads the inputs' current values, and estimates the objective and its gradient.
  Estimate estimate(const RunOptions& options = {}) const;
  TargetResult estimate_until(const Target& target) const;

  /// Runs part `index`, from 0, of a run cut into `count` parts. Programs compiled from one model on one kind of device
  /// may each run some parts.
  Share estimate_share(int index, int count, const RunOptions& options = {}) const;
  /// The estimate of the whole run, with the bits that `estimate` would give. Throws if the shares overlap, leave a
  /// gap, or differ in model, inputs, sample count or seed.
  Estimate merge(std::span<const Share> shares) const;

  /// Each draw with its estimator and the reason.
  const std::vector<DrawReport>& draws() const;
  /// The same as text, with the device and anything else that the library decided.
  std::string explain() const;
  /// The CUDA source of the model's kernel. It needs no GPU, and is for reading: it may change in any release.
  std::string source() const;
  /// Never `automatic`. If that took a GPU, small runs still go to the CPU, as `Estimate::device` shows.
  Device device() const;

 private:
  friend detail::Access;
  Program(std::shared_ptr<detail::Engines> engines, std::shared_ptr<detail::Composite> composite)
      : engines_(std::move(engines)), composite_(std::move(composite)) {}
  detail::Shared<detail::Engines> engines_;
  detail::Shared<detail::Composite> composite_;  // if a run takes several passes; the engines are then its first
};

namespace detail {

Program compile(const std::function<void()>& model, const CompileOptions& options);

template <class Model>
std::function<void()> as_costs(Model& model) {
  if constexpr (std::is_void_v<std::invoke_result_t<Model&>>) {
    return std::ref(model);
  } else {
    return [&model] { add_cost(model()); };
  }
}

}  // namespace detail

/// Calls `model` once to trace it, and does not keep it. The model returns its cost, or nothing if it uses
/// `add_cost` or records outputs. Throws Error if no unbiased estimator covers the model, or if the model itself
/// throws: the original exception is then nested in the Error.
template <class Model>
Program compile(Model&& model, const CompileOptions& options = {}) {
  return detail::compile(detail::as_costs(model), options);
}

/// Whether `Device::gpu` can be used: there is a driver, a GPU that is new enough and free, and NVRTC. If not,
/// `compile` for it throws the reason.
bool gpu_available();

}  // namespace MONTEGRAD_API montegrad
