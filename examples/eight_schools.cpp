// The effects of coaching in eight schools (Rubin, 1981). It writes the draws to eight_schools.csv, for ArviZ.
#include <iostream>
#include <montegrad/montegrad.hpp>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

void fit() {
  const mg::Data y("y", std::vector<double>{28, 8, -3, 7, -1, 1, 18, 12});
  const mg::Data sigma("sigma", std::vector<double>{15, 10, 16, 11, 9, 11, 10, 18});
  const mg::vi::Fit posterior = mg::vi::fit([&](mg::vi::Model& m) {
    const mg::Real mu = m.latent("mu", mg::Normal(0, 5));
    const mg::Real tau = m.latent("tau", mg::HalfCauchy(5));
    const mg::Vector theta = mu + tau * m.latent("raw", mg::Normal(0, 1), y.size());
    m.observe(mg::DiagonalNormal(theta, sigma), y);
    m.record("theta", theta);
    m.predict("new_school", mg::Normal(mu, tau));
  });
  std::cout << posterior;
  posterior.write_csv("eight_schools.csv", 4000);
}

}  // namespace

int main() { return examples::run(fit); }
