#include "mean_field.hpp"

#include "simulated.hpp"

namespace bench::mean_field {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real, mg::Vector;

/// `log_joint` takes unconstrained numbers, and includes the Jacobians of its transforms.
Workload elbo_of(const std::vector<double>& start, const std::function<Real(const Vector&)>& log_joint) {
  const mg::Param loc("loc", start), log_scale("log_scale", std::vector(start.size(), -2.0));
  const auto model = [=] {
    const mg::DiagonalNormal guide(loc, exp(log_scale));
    mg::add_cost(log_joint(mg::sample(guide)) + guide.entropy());
  };
  return {.params = {loc, log_scale}, .model = model};
}

Real log_sigmoid_slope(Real u) { return -softplus(u) - softplus(-u); }

}  // namespace

Workload garch() {
  return elbo_of({5, 0, 0, 0}, [y = simulated::returns()](const Vector& u) {
    const Real mu = u[0], alpha0 = exp(u[1]), alpha1 = sigmoid(u[2]), beta1 = (1 - alpha1) * sigmoid(u[3]);
    mg::fold(y.size(), 0.25, [&](Int t, Real variance) {
      mg::add_cost(mg::Normal(mu, sqrt(variance)).log_prob(y[t]));
      return alpha0 + alpha1 * square(y[t] - mu) + beta1 * variance;
    });
    return u[1] + log_sigmoid_slope(u[2]) + log_sigmoid_slope(u[3]) + log(1 - alpha1);
  });
}

Workload hidden_markov() {
  return elbo_of({0, 0, 1, 2}, [y = simulated::two_regimes()](const Vector& u) {
    const Vector mu = cumsum(exp(u.slice(2, 2))), into_low = -softplus(-u.slice(0, 2)),
                 into_high = -softplus(u.slice(0, 2));
    const auto emitted = [&](Int t) { return -square(y[t] - mu) / 2; };
    const auto step = [&](Int t, const Vector& before) {
      return Vector{logsumexp(before + into_low), logsumexp(before + into_high)} + emitted(t + 1);
    };
    return logsumexp(mg::fold(y.size() - 1, emitted(0), step)) + mg::DiagonalNormal({3, 10}, {1, 1}).log_prob(mu) +
           sum(into_low + into_high) + u[2] + u[3];
  });
}

Workload gaussian_mixture() {
  return elbo_of({-2, 1.5, 0, 0, 0}, [y = simulated::two_clusters()](const Vector& u) {
    const Vector mu{u[0], u[0] + exp(u[1])}, sigma = exp(u.slice(2, 2));
    const mg::Mixture mixture({u[4], 0}, [&](Int k) { return mg::Normal(mu[k], sigma[k]); });
    return mg::sum(y.size(), [&](Int i) { return mixture.log_prob(y[i]); }) - (dot(mu, mu) + dot(sigma, sigma)) / 8 +
           5 * log_sigmoid_slope(u[4]) + sum(u.slice(1, 3));
  });
}

Workload radon() {
  const simulated::Homes homes = simulated::homes();
  return elbo_of(std::vector(4 + homes.counties, 0.0), [=](const Vector& u) {
    const Real mean = u[0], slope = u[1], spread = exp(u[2]), noise = exp(u[3]);
    const Vector raw = u.slice(4, homes.counties), level = mean + spread * raw;
    const Real likelihood = mg::sum(homes.radon.size(), [&](Int i) {
      return mg::Normal(level[to_int(homes.county[i])] + slope * homes.storey[i], noise).log_prob(homes.radon[i]);
    });
    return likelihood - (square(mean) + square(slope)) / 200 - (square(spread) + square(noise) + dot(raw, raw)) / 2 +
           u[2] + u[3];
  });
}

}  // namespace bench::mean_field
