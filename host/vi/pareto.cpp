#include "host/vi/pareto.hpp"

#include <algorithm>
#include <cmath>

namespace montegrad::vi {
namespace {

/// Zhang and Stephens's estimate: the mean of theta = -shape / scale over a grid, weighted by the profile likelihood.
double shape_of_excesses(const std::vector<double>& ascending) {
  const auto count = static_cast<double>(ascending.size());
  const auto shape_at = [&](double theta) {
    double sum = 0;
    for (const double x : ascending) sum += std::log1p(-theta * x);
    return sum / count;
  };
  const int points = 30 + static_cast<int>(std::sqrt(count));
  const double quartile = std::max(ascending[(ascending.size() + 2) / 4 - 1], 1e-300);
  std::vector<std::pair<double, double>> grid;  // the log likelihood, and theta
  for (int j = 0; j < points; ++j) {
    const double theta = 1 / ascending.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile),
                 shape = shape_at(theta);
    grid.emplace_back(count * (std::log(-theta / shape) - shape - 1), theta);
  }
  const double best = std::ranges::max(grid).first;
  double weighted = 0, total = 0;
  for (const auto& [log_likelihood, theta] : grid) {
    weighted += theta * std::exp(log_likelihood - best);
    total += std::exp(log_likelihood - best);
  }
  return shape_at(weighted / total);
}

}  // namespace

double pareto_shape(std::vector<double> log_weights) {
  std::ranges::sort(log_weights);
  const auto count = static_cast<double>(log_weights.size());
  const double tail = std::ceil(std::min(count / 5, 3 * std::sqrt(count)));
  const auto first = log_weights.end() - static_cast<std::ptrdiff_t>(tail);
  const double largest = log_weights.back(), cut = *(first - 1);
  if (largest - cut < 1e-6) return 0;  // the guide is exact, and the weights differ by rounding
  std::vector<double> excesses;
  for (auto x = first; x != log_weights.end(); ++x)
    excesses.push_back(std::exp(*x - largest) - std::exp(cut - largest));
  constexpr double prior_count = 10, prior_shape = 0.5;
  return (tail * shape_of_excesses(excesses) + prior_count * prior_shape) / (tail + prior_count);
}

}  // namespace montegrad::vi
