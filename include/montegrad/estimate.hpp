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
#include "montegrad/outputs.hpp"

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
  friend detail::Access;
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
  /// The expectation of the objective. Throws if the model has outputs alone.
  Statistic value() const;
  /// Its derivative. Throws if the model never read this parameter.
  Statistic grad(const Param<Real>& param) const { return grad(AnyParam(param))[0]; }
  Statistics grad(const AnyParam& param) const;

  /// Its second derivatives, in parameters that CompileOptions::hessian names. The elements of `rows` vary slowest.
  Statistic hessian(const Param<Real>& row, const Param<Real>& column) const {
    return hessian(AnyParam(row), AnyParam(column))[0];
  }
  Statistics hessian(const AnyParam& rows, const AnyParam& columns) const;
  /// This parameter's part of the Hessian times CompileOptions::hessian_along.
  Statistic hessian_product(const Param<Real>& param) const { return hessian_product(AnyParam(param))[0]; }
  Statistics hessian_product(const AnyParam& param) const;

  /// The estimate of an output, with its own value and derivatives. Throws if the model never recorded it. Without an
  /// element, it must be a scalar.
  Estimate output(const Output& output) const;
  Estimate output(const Output& output, int element) const;
  int output_size(const Output& output) const;

  /// The covariance of the errors of two values: for one and the same, the square of its standard error.
  double covariance(const Output& output, int element, int other_element) const;
  /// The same for any two estimates from one program and sample count. With one seed, they share their noise.
  double covariance_with(const Estimate& other) const;
  /// The difference of two such estimates, in the value and every derivative, with paired errors.
  Estimate minus(const Estimate& other) const;
  /// The value's bias of order 1 / samples, as the jackknife sees it. It is 0 unless it comes from `across`.
  double bias() const;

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
/// A table of the value, its derivatives and the outputs, then the device, each draw's estimator and any warnings.
std::ostream& operator<<(std::ostream& out, const Estimate& estimate);

}  // namespace MONTEGRAD_API montegrad
