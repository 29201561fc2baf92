// Bayesian logistic regression on the breast cancer data, under two guides. The best mean-field ELBO is -67.463.
// logistic_regression.hpp has that ELBO written by hand, as you would for a guide of your own.
#include <cstdio>
#include <iostream>
#include <montegrad/montegrad.hpp>

#include "support/run.hpp"
#include "support/table.hpp"

namespace {

namespace mg = montegrad;

void fit() {
  const examples::Classified data = examples::breast_cancer();
  const mg::Data x("x", data.features.rows, data.features.cols, data.features.values);
  const mg::Data y("y", data.labels);

  const auto model = [&](mg::vi::Model& m) {
    const mg::Vector w = m.latent("w", mg::Normal(0, 1), x.cols());
    m.for_each(x.rows(), [&](mg::Int i) { m.observe(mg::Bernoulli::from_logit(dot(x[i], w)), y[i]); });
    m.record("accuracy", mg::sum(x.rows(), [&](mg::Int i) {
                           return select((2 * y[i] - 1) * dot(x[i], w) > 0, 1.0, 0.0);
                         }) / x.rows());
  };
  const mg::vi::Fit full = mg::vi::fit(model), independent = mg::vi::fit(model, {.guide = mg::vi::Guide::mean_field});
  std::cout << full;

  std::printf("\n%-10s %20s %20s\n", "", "full rank", "mean field");
  for (int k = 0; k < x.cols(); ++k) {
    std::printf("weight %3d %12.3f +- %4.2f %12.3f +- %4.2f\n", k, full.mean("w")[k], full.deviation("w")[k],
                independent.mean("w")[k], independent.deviation("w")[k]);
  }
  std::printf("The weights are correlated, so a mean-field guide is too narrow, and has the lower\n");
  std::printf("ELBO %.3f +- %.3f\n", independent.elbo().mean, independent.elbo().std_error);
}

}  // namespace

int main() { return examples::run(fit); }
