// Fits a tumour's diagnosis to four of its measurements by sampling rows, and checks it against the normal equations.
#include "regression.hpp"

#include <array>
#include <cstdio>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

/// Gauss-Seidel sweeps on X'X w = X'y, which converge since X'X is positive definite.
std::vector<double> solve_normal_equations(const examples::Table& x, std::vector<double> residuals) {
  std::vector<double> weights(x.cols);
  for (int step = 0; step < 1000 * x.cols; ++step) {
    const int col = step % x.cols;
    double along = 0, size = 0;
    for (int row = 0; row < x.rows; ++row) {
      along += x.at(row, col) * residuals[row];
      size += x.at(row, col) * x.at(row, col);
    }
    weights[col] += along / size;
    for (int row = 0; row < x.rows; ++row) residuals[row] -= x.at(row, col) * along / size;
  }
  return weights;
}

void fit() {
  const std::array names{"radius", "texture", "smoothness", "concavity", "intercept"};
  const examples::Classified data = examples::breast_cancer();
  const examples::Table x = data.features.columns({0, 1, 4, 6, 30});
  const examples::Regression model(x, data.labels);

  mg::minimize(mg::compile(model), {.method = mg::Sgd{.learning_rate = 0.02, .momentum = 0.9},
                                    .steps = 2000,
                                    .samples = 16384,
                                    .schedule = mg::cosine_decay()});

  const std::vector<double> fitted = model.weights.get();
  const std::vector<double> exact = solve_normal_equations(x, data.labels);
  std::printf("%-12s %10s %18s\n", "weight", "sampled", "normal equations");
  for (int k = 0; k < x.cols; ++k) std::printf("%-12s %10.5f %18.5f\n", names.at(k), fitted[k], exact[k]);
}

}  // namespace

int main() { return examples::run(fit); }
