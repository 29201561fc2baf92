// Variational inference on the breast cancer data. The best possible ELBO is -67.463.
#include "logistic_regression.hpp"

#include <cstdio>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

double accuracy(const examples::Classified& data, const std::vector<double>& weights) {
  double right = 0;
  for (int row = 0; row < data.features.rows; ++row) {
    double logit = 0;
    for (int col = 0; col < data.features.cols; ++col) logit += data.features.at(row, col) * weights[col];
    right += (logit > 0) == (data.labels[row] == 1) ? 1 : 0;
  }
  return right / data.features.rows;
}

void fit() {
  const examples::Classified data = examples::breast_cancer();
  const examples::LogisticRegression model(data);
  const mg::Program elbo = mg::compile(model);
  std::printf("%s", elbo.explain().c_str());

  const auto report = [](int step, const mg::Estimate& estimate) {
    if (step % 50 == 0) std::printf("step %4d  objective %9.3f\n", step, estimate.value().mean);
    return true;
  };
  mg::maximize(elbo, {.method = mg::Adam{.learning_rate = 0.1, .beta2 = 0.99},
                      .steps = 600,
                      .samples = 512,
                      .schedule = mg::cosine_decay(),
                      .on_step = report});

  const mg::Statistic reached = elbo.estimate({.samples = 1 << 18}).value();
  std::printf("The posterior mean classifies %.1f%% of the %d tumours correctly.\n",
              100 * accuracy(data, model.loc.get()), data.features.rows);
  std::printf("ELBO %.3f +- %.3f\n", reached.mean, reached.std_error);
}

}  // namespace

int main() { return examples::run(fit); }
