#pragma once

#include <cmath>
#include <montegrad/montegrad.hpp>
#include <random>
#include <string>
#include <vector>

namespace examples {

/// A fully connected layer, with weights that start uniform within 1 / sqrt(inputs) of 0.
class Dense {
 public:
  Dense(const std::string& name, int inputs, int outputs, std::mt19937& random)
      : weights(name + ".weights", outputs, inputs, initial(outputs * inputs, inputs, random)),
        bias(name + ".bias", initial(outputs, inputs, random)) {}

  montegrad::Vector operator()(const montegrad::Vector& x) const { return matvec(weights, x) + bias; }

  montegrad::Param<montegrad::Matrix> weights;
  montegrad::Param<montegrad::Vector> bias;

 private:
  static std::vector<double> initial(int count, int inputs, std::mt19937& random) {
    std::uniform_real_distribution uniform(-1.0, 1.0);
    std::vector<double> values(count);
    for (double& value : values) value = uniform(random) / std::sqrt(inputs);
    return values;
  }
};

}  // namespace examples
