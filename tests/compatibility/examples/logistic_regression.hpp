// The evidence lower bound of Bayesian logistic regression, with a N(0, I) prior and a mean-field Gaussian posterior.
#pragma once

#include <montegrad/montegrad.hpp>
#include <vector>

#include "support/table.hpp"

namespace examples {

namespace mg = montegrad;

struct LogisticRegression {
  explicit LogisticRegression(const Classified& data)
      : x("x", data.features.rows, data.features.cols, data.features.values),
        y("y", data.labels),
        loc("loc", std::vector<double>(x.cols())),
        scale("scale", std::vector<double>(x.cols(), 0.1), mg::Bounds::positive()) {}

  mg::Real operator()() const {
    const mg::DiagonalNormal prior(mg::Vector::filled(x.cols(), 0), mg::Vector::filled(x.cols(), 1));
    const mg::DiagonalNormal posterior(loc, scale);
    const mg::Vector w = mg::sample(posterior);
    const mg::Real likelihood =
        mg::sum(x.rows(), [&](mg::Int i) { return mg::Bernoulli::from_logit(dot(x[i], w)).log_prob(y[i]); });
    return likelihood - kl_divergence(posterior, prior);
  }

  mg::Data<mg::Matrix> x;
  mg::Data<mg::Vector> y;
  mg::Param<mg::Vector> loc, scale;
};

}  // namespace examples
