#include "inference.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <cmath>

#include "posteriors.hpp"
#include "support/dense.hpp"
#include "support/table.hpp"

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real, mg::Vector;

/// From the model to its summaries.
void fit(benchmark::State& state, mg::Device device, const Posterior& posterior) {
  for (std::uint64_t seed = 0; [[maybe_unused]] auto iteration : state) {
    const mg::vi::Fit found = mg::vi::fit(
        posterior.model, {.guide = mg::vi::Guide::full_rank, .seed = ++seed, .device = device, .show_progress = false});
    if (!found.converged()) state.SkipWithError("It did not converge.");
  }
}

/// A training step of one sample. bench/peers/gaussian_process.py has the same one.
void gaussian_process(benchmark::State& state, mg::Device device, int points) {
  std::vector<double> inputs, targets;
  for (int i = 0; i < points; ++i) targets.push_back(std::sin(inputs.emplace_back(10.0 * i / points)));
  const mg::Data x("x", inputs), y("y", targets);
  const mg::Param loc("loc", std::vector{0.0, 0.0, -1.0});
  const auto likelihood = [&] {
    const Vector z = exp(loc + 0.1 * mg::standard_normal(3));
    const mg::Matrix factor = mg::linalg::cholesky(mg::linalg::tabulate(points, points, [&](Int i, Int j) {
      return z[0] * exp(-square((x[i] - x[j]) / z[1]) / 2) + select(i == j, z[2], 0.0);
    }));
    return -sum(square(mg::linalg::solve_lower(factor, y))) / 2 - sum(log(mg::linalg::diagonal(factor)));
  };
  mg::Trainer trainer(mg::compile(likelihood, {.device = device}), mg::Goal::maximize,
                      {.method = mg::Sgd{1e-7}, .steps = 1 << 30, .samples = 1});
  constexpr int steps = 16;
  trainer.run(1);
  while (state.KeepRunningBatch(steps)) trainer.run(steps);
}

/// The variance of the encoder's gradient times the time: the default's, over that of 4 draws for each image or of
/// DisARM.
void binary_autoencoder(benchmark::State& state, mg::Device device, mg::Scoring scoring) {
  constexpr int pixels = 64, latents = 16, draws = 4;
  const examples::Table digits = examples::bundled_table("digits.csv");
  std::vector<double> ink(static_cast<std::size_t>(digits.rows) * pixels);
  for (int k = 0; k < digits.rows * pixels; ++k) ink[k] = digits.at(k / pixels, k % pixels) >= 8 ? 1 : 0;
  const mg::Data images("images", digits.rows, pixels, ink);
  std::mt19937 random(1);
  const examples::Dense encoder("encoder", pixels, latents, random), decoder("decoder", latents, pixels, random);
  const auto program_with = [&](int count, mg::Scoring chosen) {
    const auto elbo = [&] {
      const Vector image = images[mg::sample(mg::UniformInt(images.rows()))], logits = encoder(image);
      const auto reconstruction = [&] {
        const Vector out = decoder(
            mg::tabulate(latents, [&](Int k) { return Real(mg::sample(mg::Bernoulli::from_logit(logits[k]))); }));
        return sum(image * out - softplus(out));
      };
      return sum(softplus(logits) - logits * sigmoid(logits)) +
             (count == 1 ? reconstruction() : mg::vi::average(count, reconstruction));
    };
    return mg::compile(elbo, {.device = device, .scoring = chosen});
  };
  const mg::Program plain = program_with(1, mg::Scoring::plain),
                    own = program_with(scoring == mg::Scoring::plain ? draws : 1, scoring);
  mg::maximize(program_with(draws, mg::Scoring::plain), {.method = mg::Adam{0.01}, .steps = 500, .samples = 64});
  const auto cost_of = [&](const mg::Program& program, std::uint64_t seed) {
    const auto start = std::chrono::steady_clock::now();
    const mg::Estimate e = program.estimate({.samples = 1 << 16, .seed = seed, .threads = 1});
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    double variance = 0;
    for (const mg::Statistic& s : e.grad(encoder.weights)) variance += s.std_error * s.std_error;
    return variance * taken.count();
  };
  double of_plain = 0, of_own = 0;
  for (std::uint64_t seed = 0; [[maybe_unused]] auto iteration : state) {
    of_plain += cost_of(plain, ++seed);
    of_own += cost_of(own, seed);
  }
  state.counters["gain"] = of_plain / of_own;
}

}  // namespace

void add_inference(const std::string& device_name, mg::Device device) {
  const auto add = [&](const std::string& name, auto function, const auto& argument) {
    benchmark::RegisterBenchmark(("inference/" + name + "/" + device_name).c_str(), function, device, argument)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  };
  for (const Posterior& posterior : posteriors()) add("fit_" + posterior.name, fit, posterior);
  for (const int points : {100, 500}) add("gaussian_process_" + std::to_string(points), gaussian_process, points);
  add("draws_for_each_datum", binary_autoencoder, mg::Scoring::plain);
  add("disarm", binary_autoencoder, mg::Scoring::disarm);
}

}  // namespace bench
