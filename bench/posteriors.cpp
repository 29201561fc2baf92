#include "posteriors.hpp"

#include <cmath>
#include <numbers>

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real, mg::Vector, mg::vi::Flat, mg::vi::Model;

class Lehmer {
 public:
  double uniform() { return static_cast<double>(state_ = state_ * 48271 % modulus) / modulus; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::int64_t modulus = 2147483647;
  std::int64_t state_ = 123456789;
};

Posterior garch() {
  Lehmer random;
  std::vector<double> returns(200);
  for (double variance = 0.25; double& y : returns) {
    y = 5 + std::sqrt(variance) * random.normal();
    variance = 1.5 + 0.5 * (y - 5) * (y - 5) + 0.3 * variance;
  }
  return {"garch", [y = mg::Data("y", returns)](Model& m) {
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
  Lehmer random;
  std::vector<double> seen(100);
  for (bool is_high = false; double& y : seen) {
    is_high = random.uniform() < (is_high ? 0.92 : 0.3);
    y = (is_high ? 9 : 3) + random.normal();
  }
  return {"hidden_markov", [y = mg::Data("y", seen)](Model& m) {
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
  Lehmer random;
  std::vector<double> seen(1000);
  for (double& y : seen) {
    const double centre = random.uniform() < 0.62 ? -2.75 : 2.85;
    y = centre + random.normal();
  }
  return {"gaussian_mixture", [y = mg::Data("y", seen)](Model& m) {
            const Vector mu = m.latent("mu", Flat::ordered(), 2);
            const Vector sigma = m.latent("sigma", mg::HalfNormal(2), 2);
            const Real theta = m.latent("theta", mg::Beta(5, 5));
            m.observe(mg::Normal(0, 2), mu);
            m.observe(mg::Mixture(log(Vector{theta, 1 - theta}), [&](Int k) { return mg::Normal(mu[k], sigma[k]); }),
                      y);
          }};
}

Posterior radon(bool is_centred) {
  constexpr int counties = 85, homes = 919;
  Lehmer random;
  std::vector<double> levels(counties), county, storey, radon;
  for (double& level : levels) level = 1.45 + 0.33 * random.normal();
  for (int home = 0; home < homes; ++home) {
    const int own = home < counties ? home : static_cast<int>(counties * std::pow(random.uniform(), 3));
    county.push_back(own);
    storey.push_back(random.uniform() < 0.17 ? 1 : 0);
    radon.push_back(levels[own] - 0.7 * storey.back() + 0.75 * random.normal());
  }
  const mg::Data group("county", county), x("storey", storey), y("radon", radon);
  return {is_centred ? "radon_centred" : "radon", [=](Model& m) {
            const Real mean = m.latent("mean", mg::Normal(0, 10));
            const Real slope = m.latent("slope", mg::Normal(0, 10));
            const Real spread = m.latent("spread", mg::HalfNormal(1));
            const Real noise = m.latent("noise", mg::HalfNormal(1));
            const Vector level = is_centred ? m.latent("level", mg::Normal(mean, spread), counties)
                                            : mean + spread * m.latent("raw", mg::Normal(0, 1), counties);
            if (!is_centred) m.record("level", level);
            m.for_each(homes,
                       [&](Int i) { m.observe(mg::Normal(level[to_int(group[i])] + slope * x[i], noise), y[i]); });
          }};
}

}  // namespace

std::vector<Posterior> posteriors() {
  return {garch(), hidden_markov(), gaussian_mixture(), radon(false), radon(true)};
}

}  // namespace bench
