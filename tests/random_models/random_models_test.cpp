// Seeded random models against an oracle that shares no code with the library. For a longer search, set
// MONTEGRAD_RANDOM_MODELS to a number of models.
#include <cstdlib>
#include <random>
#include <sstream>

#include "tests/random_models/worlds.hpp"
#include "tests/support/support.hpp"

namespace random_models {

namespace {

using Statistics = std::vector<mg::Statistic>;

/// In the order of the truth. A parameter that is never read has a derivative of 0.
Statistics estimate(const Compiled& compiled, std::uint64_t samples, unsigned seed) {
  const Statistics read =
      support::flatten(compiled.program.estimate({.samples = samples, .seed = seed, .threads = 1}), compiled.params);
  Statistics all(parameters + 1);
  for (std::size_t k = 0; k < read.size(); ++k) all[compiled.components[k]] = read[k];
  return all;
}

/// Empty if they agree to within this many standard errors, plus rounding.
std::string difference(const Statistics& found, const Statistics& right, double errors, double rounding) {
  double scale = 1;
  for (const mg::Statistic& s : right) scale = std::max(scale, std::abs(s.mean));
  for (int k = 0; k <= parameters; ++k) {
    const double spread = std::hypot(found[k].std_error, right[k].std_error);  // NaN if a few batches agree
    const double allowed = errors * std::fmax(spread, 0) + rounding * scale;
    if (std::abs(found[k].mean - right[k].mean) <= allowed) continue;
    return (std::ostringstream() << "component " << k << " is " << found[k] << ", and should be " << right[k]).str();
  }
  return "";
}

struct Verdict {
  bool was_refused = false;
  std::string fault;
};

/// A quick look, and a much closer one on fresh samples at anything suspicious. The oracle runs `truth_of`.
Verdict screen(const Model& model, const Model& truth_of, unsigned seed) try {
  const Precision precision = model.float64 ? Precision::float64 : Precision::float32;
  const auto compiled = compile_model(model, {.device = mg::Device::cpu, .precision = precision}, seed);
  if (!compiled) return {.was_refused = true};
  const double rounding = model.float64 && model.family != Family::normal ? 1e-7 : 1e-4;
  if (difference(estimate(*compiled, 1 << 14, seed), truth(truth_of, 2000, seed), 4, rounding).empty()) return {};
  return {.fault = difference(estimate(*compiled, 1 << 18, seed + 1), truth(truth_of, 1 << 16, seed + 1), 5, rounding)};
} catch (const mg::Error& error) {
  return is_fair_refusal(error.what()) ? Verdict{.was_refused = true} : Verdict{.fault = error.what()};
}

/// Compares the gradient along a random direction with a central difference of the value, which no term enters.
std::string difference_from_values(const Model& model, const Compiled& compiled, unsigned seed, double step,
                                   std::uint64_t samples) {
  constexpr int runs = 32;
  std::mt19937 random(seed);
  std::vector<double> direction(parameters);
  for (double& x : direction) x = random() % 2 == 0 ? 1 : -1;
  const auto run_at = [&](double by, unsigned run) {
    std::vector<double> theta = model.theta;
    for (int k = 0; k < parameters; ++k) theta[k] += by * direction[k];
    compiled.set(theta);
    return estimate(compiled, samples, static_cast<unsigned>(samples) + run);
  };
  double slope = 0, gap = 0, squares = 0;
  for (int run = 0; run < runs; ++run) {
    const double of_values = (run_at(step, run)[0].mean - run_at(-step, run)[0].mean) / (2 * step);
    const Statistics here = run_at(0, run);
    double own = 0;
    for (int k = 0; k < parameters; ++k) own += here[k + 1].mean * direction[k];
    slope += own / runs, gap += (own - of_values) / runs, squares += std::pow(own - of_values, 2) / runs;
  }
  const double error = std::sqrt((squares - gap * gap) / (runs - 1));
  if (!(std::abs(gap) > 5 * error + 2e-3 * (1 + std::abs(slope)))) return "";
  return (std::ostringstream() << "the slope is " << slope << ", and should be " << slope - gap << " +- " << error)
      .str();
}

Verdict screen_moved(const Model& model, unsigned seed) try {
  const Precision precision = model.float64 ? Precision::float64 : Precision::float32;
  const auto compiled = compile_model(model, {.device = mg::Device::cpu, .precision = precision}, seed);
  if (!compiled || compiled->program.explain().find("has a boundary term") == std::string::npos)
    return {.was_refused = true};
  if (difference_from_values(model, *compiled, seed, 0.02, 1 << 11).empty()) return {};
  return {.fault = difference_from_values(model, *compiled, seed, 0.002, 1 << 15)};
} catch (const mg::Error& error) {
  return is_fair_refusal(error.what()) ? Verdict{.was_refused = true} : Verdict{.fault = error.what()};
}

unsigned models_wanted(unsigned by_default) {
  const char* wanted = std::getenv("MONTEGRAD_RANDOM_MODELS");  // NOLINT(concurrency-mt-unsafe)
  return wanted != nullptr ? std::stoul(wanted) : by_default;
}

TEST(RandomMovedJumps, AgreeWithDifferencesOfTheValue) {
  const unsigned count = models_wanted(40);
  unsigned tried = 0;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Model model = generate(seed, Family::moved);
    const Verdict verdict = screen_moved(model, seed);
    tried += verdict.was_refused ? 0 : 1;
    if (verdict.fault.empty()) continue;
    const Model small = shrink(model, [&](const Model& m) { return !screen_moved(m, seed).fault.empty(); });
    FAIL() << "Seed " << seed << ": " << verdict.fault << "\nShrunk, " << screen_moved(small, seed).fault << '\n'
           << print(small);
  }
  EXPECT_GE(tried, count / 3);
}

class RandomModelFamily : public testing::TestWithParam<Family> {};
INSTANTIATE_TEST_SUITE_P(Of, RandomModelFamily, testing::Values(Family::finite, Family::normal, Family::any));

TEST_P(RandomModelFamily, AgreesWithTheOracle) {
  const unsigned count = models_wanted(GetParam() == Family::finite ? 150 : 50);
  unsigned refused = 0;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Model model = generate(seed, GetParam());
    const Verdict verdict = screen(model, model, seed);
    refused += verdict.was_refused ? 1 : 0;
    if (verdict.fault.empty()) continue;
    const Model small = shrink(model, [&](const Model& m) { return !screen(m, m, seed).fault.empty(); });
    FAIL() << "Seed " << seed << ": " << verdict.fault << "\nShrunk, " << screen(small, small, seed).fault << '\n'
           << print(small);
  }
  EXPECT_LE(refused, count / 4);
}

TEST_P(RandomModelFamily, HasTheSameBitsInMachineCode) {
  for (unsigned seed = 0; seed < models_wanted(60); ++seed) {
    const Model model = generate(seed, GetParam());
    const auto run = [&](const char* is_native) {
      const support::Environment setting("MONTEGRAD_NATIVE", is_native);
      const Precision precision = model.float64 ? Precision::float64 : Precision::float32;
      const auto compiled = compile_model(model, {.device = mg::Device::cpu, .precision = precision}, seed);
      return compiled ? estimate(*compiled, seed % 2 == 0 ? 2000 : 1 + seed % 16, seed) : Statistics(parameters + 1);
    };
    ASSERT_EQ(difference(run("1"), run("0"), 0, 0), "") << "Seed " << seed << '\n' << print(model);
  }
}

TEST(RandomModelScreen, FindsAndShrinksAPlantedFault) {
  const auto fails = [](const Model& model) {
    Model other = model;
    for (double& theta : other.theta) theta += 0.05;
    return !screen(model, other, 1).fault.empty();
  };
  int found = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    const Model model = generate(seed, Family::finite);
    if (!fails(model) || ++found > 1) continue;
    const Model small = shrink(model, fails);
    EXPECT_TRUE(fails(small));
    EXPECT_NE(print(small).find("skipped"), std::string::npos) << print(small);
  }
  EXPECT_GE(found, 5);
}

int operations_run_by(const std::vector<Statement>& body) {
  int count = 0;
  for (const Statement& s : body) count += 1 + s.steps * operations_run_by(s.body);
  return count;
}

class RandomModels : public support::OnBackend {
 protected:
  /// Calls `check` with the first models of a family that are small enough and not refused, here and on another back
  /// end.
  static void for_models(Family family, int count, int most_operations,
                         const std::function<void(const Model&, const Compiled&, const Compiled&)>& check) {
    const mg::Device other = GetParam().backend == support::Backend::cpu ? mg::Device::reference : mg::Device::cpu;
    for (unsigned seed = is_single() ? 10000 : 20000; count > 0; ++seed) {
      const Model model = generate(seed, family);
      if (operations_run_by(model.body) > most_operations) continue;
      SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + print(model));
      with_options({}, [&](const mg::CompileOptions& options) {
        const auto own = compile_model(model, options, seed),
                   peer = compile_model(model, {.device = other, .precision = options.precision}, seed);
        ASSERT_EQ(own.has_value(), peer.has_value());
        if (!own || !peer) return;
        check(model, *own, *peer);
        --count;
      });
      if (HasFailure()) return;
    }
  }
  static bool is_compiled() { return GetParam().backend == support::Backend::gpu; }
};
INSTANTIATE_TEST_SUITE_P(On, RandomModels, testing::ValuesIn(support::every_fast_setup()), support::name_of);

TEST_P(RandomModels, AgreeDrawForDrawWithAnotherBackEnd) {
  for (const Family family : {Family::finite, Family::normal, Family::any, Family::moved}) {
    for_models(family,
               is_compiled()             ? 3
               : family == Family::moved ? 20
                                         : 60,
               family == Family::moved ? 300 : 10000, [](const Model&, const Compiled& own, const Compiled& peer) {
                 EXPECT_EQ(difference(estimate(own, 40, 3), estimate(peer, 40, 3), 1e-6, is_single() ? 1e-4 : 1e-8),
                           "");
               });
  }
}

TEST_P(RandomModels, AreUnbiased) {
  if (!is_fast()) GTEST_SKIP() << "This takes millions of samples.";
  for (const Family family : {Family::finite, Family::normal}) {
    for_models(family, 6, 50, [](const Model& model, const Compiled& own, const Compiled&) {
      const Statistics all = truth(model);
      std::vector<double> exact;
      exact.reserve(own.components.size());
      for (const int k : own.components) exact.push_back(all[k].mean);
      support::expect_unbiased(own.program, own.params, exact);
    });
  }
}

}  // namespace

}  // namespace random_models
