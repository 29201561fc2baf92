// Least squares as an expectation: the mean squared error over a data set is that of one row drawn at random.
#pragma once

#include <montegrad/montegrad.hpp>
#include <vector>

#include "support/table.hpp"

namespace examples {

namespace mg = montegrad;

struct Regression {
  Regression(const Table& features, const std::vector<double>& targets)
      : x("x", features.rows, features.cols, features.values),
        y("y", targets),
        weights("weights", std::vector<double>(features.cols)) {}

  mg::Real operator()() const {
    const mg::Int row = mg::sample(mg::UniformInt(x.rows()));
    return square(dot(x[row], weights) - y[row]);
  }

  mg::Data<mg::Matrix> x;
  mg::Data<mg::Vector> y;
  mg::Param<mg::Vector> weights;
};

}  // namespace examples
