// Variational inference and training, by example. This file compiles unchanged with plain g++ against the installed
// package, and exits 0. Exact values are from quadrature.
#include <cmath>
#include <filesystem>
#include <iostream>
#include <montegrad/montegrad.hpp>
#include <vector>

namespace mg = montegrad;

namespace {

bool near(mg::Statistic estimate, double exact) {
  const bool ok = std::abs(estimate.mean - exact) <= 5 * estimate.std_error + 1e-4 * std::abs(exact) &&
                  estimate.std_error <= 0.02 * std::abs(exact);
  if (!ok) std::cout << estimate << " should be " << exact << '\n';
  return ok;
}

// Rubin's eight schools. The user states the model; the library supplies the transforms, the guide, the optimiser and
// when to stop. posteriordb's reference has mu = 4.41 +- 3.31, tau = 3.60 +- 3.20 and theta[0] = 6.15 +- 5.62.
bool eight_schools() {
  const mg::Data y("y", std::vector<double>{28, 8, -3, 7, -1, 1, 18, 12});
  const mg::Data sigma("sigma", std::vector<double>{15, 10, 16, 11, 9, 11, 10, 18});
  const mg::vi::Fit fit = mg::vi::fit(
      [&](mg::vi::Model& m) {
        const mg::Real mu = m.latent("mu", mg::Normal(0, 5));
        const mg::Real tau = m.latent("tau", mg::HalfCauchy(5));
        const mg::Vector theta = mu + tau * m.latent("raw", mg::Normal(0, 1), 8);
        m.record("theta", theta);
        m.observe(mg::DiagonalNormal(theta, sigma), y);
      },
      {.guide = mg::vi::Guide::full_rank, .seed = 1});

  std::cout << fit;  // each name's mean, deviation and quantiles; the ELBO; Pareto k; warnings
  return fit.converged() && fit.draws("tau", 4000).size() == 4000 && std::abs(fit.mean("mu")[0] - 4.41) < 0.8 &&
         std::abs(fit.mean("tau")[0] - 3.60) < 0.8 && std::abs(fit.mean("theta")[0] - 6.15) < 1.4 &&
         std::abs(fit.deviation("mu")[0] - 3.31) < 0.5;
}

// Flat priors, whose bounds may be other latents, and terms of the log density that are written by hand.
bool ordered_pair() {
  const mg::vi::Fit fit = mg::vi::fit([&](mg::vi::Model& m) {
    const mg::Real low = m.latent("low", mg::vi::Flat());
    const mg::Real high = m.latent("high", mg::vi::Flat::above(low));
    m.add_log_prob(mg::Normal(-3, 0.5).log_prob(low) + mg::Normal(3, 0.5).log_prob(high));
  });
  return std::abs(fit.mean("low")[0] + 3) < 0.1 && std::abs(fit.mean("high")[0] - 3) < 0.1;
}

// A Gaussian process's likelihood, under an uncertain length scale.
bool gaussian_process() {
  const mg::Param loc("loc", 0.0);
  const mg::Data x("x", std::vector{0.0, 0.5, 1.5, 2.0}), y("y", std::vector{0.3, 0.8, -0.4, -1.0});
  const mg::Program program = mg::compile([&] {
    const mg::Real length = mg::sample(mg::LogNormal(loc, 0.3));
    const mg::Matrix kernel = mg::linalg::tabulate(4, 4, [&](mg::Int i, mg::Int j) {
      return exp(-square((x[i] - x[j]) / length) / 2) + select(i == j, 0.1, 0.0);
    });
    const mg::Matrix factor = mg::linalg::cholesky(kernel);
    return -sum(square(mg::linalg::solve_lower(factor, y))) / 2 - sum(log(mg::linalg::diagonal(factor)));
  });
  const mg::Estimate e = program.estimate({.samples = 1 << 18});
  return near(e.value(), -0.407609372) && near(e.grad(loc), -0.470388124);
}

// A mixture as a distribution, and an importance-weighted bound of two draws.
bool richer_guides() {
  const mg::Param logits("logits", std::vector{0.0, 0.0});
  const mg::Program mixed = mg::compile(
      [&] { return square(mg::sample(mg::Mixture(logits, [](mg::Int k) { return mg::Normal(2 * k, 1); }))); });

  const mg::Param loc("loc", 0.0);
  const mg::Program bound = mg::compile([&] {
    return mg::vi::importance_weighted(2, mg::Normal(loc, 1), [](mg::Real z) {
      return mg::Normal(0, 1).log_prob(z) + mg::Normal(z, 0.5).log_prob(1);
    });
  });
  const mg::Estimate e = bound.estimate({.samples = 1 << 20});
  return near(mixed.estimate({.samples = 1 << 20}).grad(logits)[0], -1) && near(e.value(), -2.38679032) &&
         near(e.grad(loc), 1.79654529);
}

// A run that is saved, and resumed by another Trainer, ends with the bits of one that never stopped.
bool resumed_training() {
  mg::Param loc("loc", 0.0);
  const mg::Program loss = mg::compile([&] { return square(mg::sample(mg::Normal(loc, 1)) - 3); });
  const mg::TrainOptions options{.method = mg::Adam{0.05}, .steps = 400, .samples = 8, .schedule = mg::cosine_decay()};
  const std::filesystem::path file = std::filesystem::temp_directory_path() / "montegrad_resumed.safetensors";

  mg::Trainer whole(loss, mg::Goal::minimize, options);
  whole.run(150);
  whole.save(file);
  whole.run();  // the remaining 250 steps
  const double expected = loc.get();

  loc.set(-7);
  mg::Trainer resumed(loss, mg::Goal::minimize, options);
  resumed.load(file);
  std::filesystem::remove(file);
  resumed.run();
  return resumed.step() == 400 && loc.get() == expected && std::abs(expected - 3) < 0.2;
}

}  // namespace

int main() try {
  return eight_schools() && ordered_pair() && gaussian_process() && richer_guides() && resumed_training() ? 0 : 1;
} catch (const mg::Error& error) {
  std::cout << error.what() << '\n';
  return 2;
}
