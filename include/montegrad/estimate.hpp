#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "montegrad/inputs.hpp"
#include "montegrad/options.hpp"

namespace MONTEGRAD_API montegrad {

struct Interval {
  double low = 0;
  double high = 0;

  bool contains(double x) const { return low <= x && x <= high; }
};

/// A Monte Carlo mean. Its error comes from independent batches, and is NaN with 8 samples or fewer.
struct Statistic {
  double mean = 0;
  double std_error = 0;
  double degrees_of_freedom = 0;

  /// Student's confidence interval.
  Interval interval(double level = 0.95) const;
};

/// The statistics of a vector or matrix, row-major. It stays valid after its Estimate is gone.
class Statistics {
 public:
  const Statistic* begin() const { return first_.get(); }
  const Statistic* end() const { return begin() + size_; }
  std::size_t size() const { return size_; }
  /// Throws if `i` is out of range.
  const Statistic& operator[](std::size_t i) const;

 private:
  friend class Estimate;
  Statistics(std::shared_ptr<const Statistic> first, std::size_t size) : first_(std::move(first)), size_(size) {}
  detail::Shared<const Statistic> first_;
  std::size_t size_;
};

/// How one `sample` in the model's source is differentiated.
struct DrawReport {
  std::string distribution;
  std::string place;    ///< "file:line"
  Estimator estimator;  ///< Never `automatic`.
  std::string reason;
};

/// The result of a run. It never changes, and is cheap to copy.
class Estimate {
 public:
  /// The expectation of the objective.
  Statistic value() const;
  /// Its derivative. Throws if the model never read this parameter.
  Statistic grad(const Param<Real>& param) const { return grad(AnyParam(param))[0]; }
  Statistics grad(const AnyParam& param) const;

  /// What makes this estimate doubtful. An ordinary run has none.
  std::vector<std::string> warnings() const;
  std::uint64_t samples() const;
  /// Never `automatic`.
  Device device() const;
  /// For example "cpu (AVX2)".
  std::string device_name() const;

 private:
  friend detail::Access;
  explicit Estimate(std::shared_ptr<const detail::EstimateState> state) : state_(std::move(state)) {}
  detail::Shared<const detail::EstimateState> state_;
};

/// "mean +- std_error"
std::ostream& operator<<(std::ostream& out, const Statistic& statistic);
std::ostream& operator<<(std::ostream& out, const DrawReport& draw);
/// A table of the value and gradients, then the device, each draw's estimator and any warnings.
std::ostream& operator<<(std::ostream& out, const Estimate& estimate);

}  // namespace MONTEGRAD_API montegrad
