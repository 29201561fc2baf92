#include "posteriors.hpp"

#include "simulated.hpp"

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real, mg::Vector, mg::vi::Flat, mg::vi::Model;

Posterior garch() {
  return {"garch", [y = simulated::returns()](Model& m) {
            const Real mu = m.latent("mu", Flat());
            const Real alpha0 = m.latent("alpha0", Flat::above(0));
            const Real alpha1 = m.latent("alpha1", Flat::between(0, 1));
            const Real beta1 = m.latent("beta1", Flat::between(0, 1 - alpha1));
            mg::fold(y.size(), 0.25, [&](Int t, Real variance) {
              m.observe(mg::Normal(mu, sqrt(variance)), y[t]);
              return alpha0 + alpha1 * square(y[t] - mu) + beta1 * variance;
            });
          }};
}

Posterior hidden_markov() {
  return {"hidden_markov", [y = simulated::two_regimes()](Model& m) {
            const Vector from_low = m.latent("from_low", Flat::simplex(), 2);
            const Vector from_high = m.latent("from_high", mg::Dirichlet({1, 1}));
            const Vector mu = m.latent("mu", Flat::ordered(0), 2);
            m.observe(mg::DiagonalNormal({3, 10}, {1, 1}), mu);
            const auto emitted = [&](Int t) { return -square(y[t] - mu) / 2; };
            const auto step = [&](Int t, const Vector& before) {
              const auto into = [&](int k) { return logsumexp(before + log(Vector{from_low[k], from_high[k]})); };
              return Vector{into(0), into(1)} + emitted(t + 1);
            };
            m.add_log_prob(logsumexp(mg::fold(y.size() - 1, emitted(0), step)));
          }};
}

Posterior gaussian_mixture() {
  return {"gaussian_mixture", [y = simulated::two_clusters()](Model& m) {
            const Vector mu = m.latent("mu", Flat::ordered(), 2);
            const Vector sigma = m.latent("sigma", mg::HalfNormal(2), 2);
            const Real theta = m.latent("theta", mg::Beta(5, 5));
            m.observe(mg::Normal(0, 2), mu);
            m.observe(mg::Mixture(log(Vector{theta, 1 - theta}), [&](Int k) { return mg::Normal(mu[k], sigma[k]); }),
                      y);
          }};
}

Posterior radon(bool is_centred) {
  const simulated::Homes homes = simulated::homes();
  return {is_centred ? "radon_centred" : "radon", [=](Model& m) {
            const Real mean = m.latent("mean", mg::Normal(0, 10));
            const Real slope = m.latent("slope", mg::Normal(0, 10));
            const Real spread = m.latent("spread", mg::HalfNormal(1));
            const Real noise = m.latent("noise", mg::HalfNormal(1));
            const Vector level = is_centred ? m.latent("level", mg::Normal(mean, spread), homes.counties)
                                            : mean + spread * m.latent("raw", mg::Normal(0, 1), homes.counties);
            if (!is_centred) m.record("level", level);
            m.for_each(homes.radon.size(), [&](Int i) {
              m.observe(mg::Normal(level[to_int(homes.county[i])] + slope * homes.storey[i], noise), homes.radon[i]);
            });
          }};
}

}  // namespace

std::vector<Posterior> posteriors() {
  return {garch(), hidden_markov(), gaussian_mixture(), radon(false), radon(true)};
}

}  // namespace bench
