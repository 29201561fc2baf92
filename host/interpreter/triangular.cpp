#include "host/interpreter/triangular.hpp"

#include <algorithm>
#include <cmath>

namespace montegrad {

void factorise(std::span<const double> matrix, std::size_t side, std::span<double> lower) {
  std::ranges::fill(lower, 0);
  for (std::size_t col = 0; col < side; ++col) {
    double root = 0;
    for (std::size_t row = col; row < side; ++row) {
      double rest = matrix[row * side + col];
      for (std::size_t k = 0; k < col; ++k) rest -= lower[row * side + k] * lower[col * side + k];
      if (row == col) root = std::sqrt(rest);
      lower[row * side + col] = rest / root;
    }
  }
}

void solve_triangular(std::span<const double> lower, std::size_t side, bool is_transposed,
                      std::span<const double> right, std::span<double> solution) {
  const std::size_t cols = right.size() / side;
  const auto at_step = [&](std::size_t step) { return is_transposed ? side - 1 - step : step; };
  for (std::size_t step = 0; step < side; ++step) {
    const std::size_t row = at_step(step);
    for (std::size_t col = 0; col < cols; ++col) {
      double rest = right[row * cols + col];
      for (std::size_t before = 0; before < step; ++before) {
        const std::size_t k = at_step(before);
        rest -= lower[is_transposed ? k * side + row : row * side + k] * solution[k * cols + col];
      }
      solution[row * cols + col] = rest / lower[row * side + row];
    }
  }
}

}  // namespace montegrad
