#include "montegrad/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <ostream>

#include "host/engine/engines.hpp"
#include "host/passes/estimators/estimators.hpp"
#include "host/programs/seeds.hpp"

namespace montegrad {
namespace {

Trial measure(const Program& program, RunOptions run) {
  constexpr int runs = 8;
  Trial trial{.seconds_per_sample = std::numeric_limits<double>::infinity()};
  static_cast<void>(program.estimate(run));  // warms the caches, and any moving average
  for (int k = 0; k < runs; ++k) {
    run.seed = detail::next_seed(run.seed);
    const auto start = std::chrono::steady_clock::now();
    const Estimate estimate = program.estimate(run);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const auto samples = static_cast<double>(estimate.samples());
    trial.seconds_per_sample = std::min(trial.seconds_per_sample, taken.count() / samples);
    for (const Estimate& result : detail::all_results(estimate)) {
      const detail::EstimateState& state = *detail::Access::state(result);
      // With no parameters there is only the value to compare.
      for (const Statistic& s : std::span(state.statistics).subspan(state.statistics.size() > 1 ? 1 : 0))
        trial.variance += s.std_error * s.std_error * samples / runs;
    }
  }
  return trial;
}

const passes::PreparedGraph& prepared(const Program& program) {
  return detail::Access::engines(program)->main().model();
}

bool has_scoring(const Program& program, Scoring scoring) {
  return std::ranges::count(prepared(program).graph.symbols->draws, scoring, &ir::DrawInfo::scoring) > 0;
}

/// Such as "pathwise" or "pathwise + score".
std::string estimators_of(const Program& program) {
  std::string names;
  for (const Estimator estimator : {Estimator::pathwise, Estimator::score, Estimator::enumerate}) {
    if (std::ranges::count(program.draws(), estimator, &DrawReport::estimator) == 0) continue;
    const char* name = detail::name_of(estimator);
    if (estimator == Estimator::score && has_scoring(program, Scoring::disarm)) name = "DisARM";
    if (estimator == Estimator::score && has_scoring(program, Scoring::measure_valued)) name = "measure-valued";
    names.append(names.empty() ? "" : " + ").append(name);
  }
  if (names.empty()) names = "pathwise";
  return prepared(program).has_boundary_terms ? names + " + boundary terms" : names;
}

void try_baselines_and_samplings(const std::function<void()>& model, const Program& plain, CompileOptions options,
                                 const RunOptions& run, Comparison& comparison) {
  const bool is_scored = passes::has_scores(prepared(plain).graph);
  for (const auto& [sampling, sampling_name] :
       {std::pair(Sampling::independent, ""), {Sampling::antithetic, ", antithetic"}, {Sampling::sobol, ", Sobol"}}) {
    for (const auto& [baseline, baseline_name] : {std::pair(Baseline::leave_one_out, ", leave-one-out"),
                                                  {Baseline::none, ", no baseline"},
                                                  {Baseline::moving_average(MovingAverage()), ", moving average"}}) {
      options.sampling = sampling;
      options.baseline = baseline;
      Trial trial = measure(detail::compile(model, options), run);
      trial.settings = estimators_of(plain) + (is_scored ? baseline_name : "") + sampling_name;
      trial.options = options;
      comparison.trials.push_back(trial);
      if (!is_scored) break;
    }
  }
}

}  // namespace

Comparison detail::compare(const std::function<void()>& model, const CompileOptions& options, const RunOptions& run) {
  Comparison comparison;
  std::vector<Program> tried{detail::compile(model, options)};
  try_baselines_and_samplings(model, tried[0], options, run, comparison);

  const auto try_if_new = [&](const char* name, Estimator estimator, Jumps jumps, Scoring scoring = Scoring::plain) {
    CompileOptions other = options;
    other.scoring = scoring;
    other.estimator = estimator;
    other.jumps = jumps;
    try {
      const Program program = detail::compile(model, other);
      const auto is_same = [&](const Program& before) {
        return estimators_of(before) == estimators_of(program) &&
               std::ranges::equal(before.draws(), program.draws(), {}, &DrawReport::estimator, &DrawReport::estimator);
      };
      if (std::ranges::any_of(tried, is_same)) return;
      try_baselines_and_samplings(model, tried.emplace_back(program), other, run, comparison);
    } catch (const Error& error) {
      comparison.refusals.push_back(fmt::format("{}: {}", name, error.what()));
    }
  };
  try_if_new("score", Estimator::score, Jumps::automatic);
  if (options.jumps == Jumps::boundary) try_if_new("no boundary terms", options.estimator, Jumps::automatic);
  if (prepared(tried[0]).advice) try_if_new("boundary terms", options.estimator, Jumps::boundary);
  try_if_new("plain scoring", options.estimator, options.jumps);
  try_if_new("DisARM", options.estimator, options.jumps, Scoring::disarm);
  try_if_new("measure-valued", options.estimator, options.jumps, Scoring::measure_valued);
  std::ranges::sort(comparison.trials, {}, &Trial::cost);
  return comparison;
}

std::ostream& operator<<(std::ostream& out, const Comparison& comparison) {
  std::size_t width = 8;
  for (const Trial& trial : comparison.trials) width = std::max(width, trial.settings.size());
  out << fmt::format("{:{}} {:>10} {:>10} {:>10}\n", "settings", width, "variance", "ns/sample", "product");
  for (const Trial& trial : comparison.trials) {
    out << fmt::format("{:{}} {:10.3g} {:10.3g} {:10.3g}\n", trial.settings, width, trial.variance,
                       trial.seconds_per_sample * 1e9, trial.cost() * 1e9);
  }
  for (const std::string& refusal : comparison.refusals) out << "not tried, " << refusal << '\n';
  return out;
}

}  // namespace montegrad
