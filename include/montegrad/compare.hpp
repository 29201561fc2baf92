#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "montegrad/program.hpp"

namespace MONTEGRAD_API montegrad {

struct Trial {
  std::string settings;
  /// Pass these to `compile` to get this trial's program.
  CompileOptions options;
  /// Squared standard error times the sample count, summed over the gradient.
  double variance = 0;
  double seconds_per_sample = 0;

  /// The time to reach a squared error of 1. Lower is better.
  double cost() const { return variance * seconds_per_sample; }
};

struct Comparison {
  /// Best first.
  std::vector<Trial> trials;
  /// Settings that do not apply to the model, each with the reason.
  std::vector<std::string> refusals;
};

std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

namespace detail {
Comparison compare(const std::function<void()>& model, const CompileOptions& options, const RunOptions& run);
}  // namespace detail

/// Runs the model under each estimator, treatment of jumps, baseline and sampling that applies to it, eight times with
/// `run.samples`. `options` gives the device and precision. It calls the model once for each setting.
template <class Model>
Comparison compare(Model&& model, const CompileOptions& options = {}, const RunOptions& run = {}) {
  return detail::compare(detail::as_costs(model), options, run);
}

}  // namespace MONTEGRAD_API montegrad
