// Results beside the objective, and what is taken across samples. docs/outputs.md has the methods.
#pragma once

#include <string>

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

struct OutputOptions {
  /// It has no gradient, so nothing is refused for its jumps.
  bool value_only = false;
};

/// Names a result of a model, which `Estimate::output` reads. Copies name the same one, and many models may record it.
class Output {
 public:
  explicit Output(std::string name, const OutputOptions& options = {}, Place place = Place::current());

  const std::string& name() const;
  /// Call one of them once in a model, outside loops.
  void record(Real value, Place place = Place::current()) const;
  void record(const Vector& values, Place place = Place::current()) const;

 private:
  friend detail::Access;
  detail::Shared<const detail::OutputState> state_;
};

/// Their results are the same in every sample. A model may return or record any function of them, and of inputs, but
/// not mix them with a draw again. Call them outside loops.
namespace across {

Real mean(Real x, Place place = Place::current());
Vector mean(const Vector& x, Place place = Place::current());

Real variance(Real x, Place place = Place::current());
/// Of each element.
Vector variance(const Vector& x, Place place = Place::current());

/// The least value that x is at most with probability `level`, which is strictly between 0 and 1.
Real quantile(Real x, double level, Place place = Place::current());

/// The mean of the quantiles above `level`: the expected shortfall of a loss x.
Real tail_mean(Real x, double level, Place place = Place::current());

}  // namespace across
}  // namespace MONTEGRAD_API montegrad
