#pragma once

#include <functional>

#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

/// `size` different rows out of `rows`, drawn at random. Make it inside a model. All the samples of a training step
/// share it, and each step draws another. In `estimate` each batch of samples has its own, so the errors include its
/// noise.
class Minibatch {
 public:
  Minibatch(int rows, int size, Place place = Place::current());

  int size() const { return size_; }
  /// rows / size
  double scale() const { return static_cast<double>(rows_) / size_; }
  /// The number of its row `k`, for k from 0 to size - 1.
  Int row(Int k, Place place = Place::current()) const;

  /// An unbiased estimate of body(0) + ... + body(rows - 1). What the body passes to `add_cost` is scaled likewise.
  /// The gradient is that of the whole sum only if the objective is linear in the result.
  Real sum(const std::function<Real(Int)>& body, Place place = Place::current()) const;

 private:
  int rows_, size_;
  Int key_, shift_;
};

}  // namespace MONTEGRAD_API montegrad
