#include "host/composite/judge.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "host/engine/doubts.hpp"

namespace montegrad::composite {
namespace {

/// How many units of rounding every sample's derivatives may share, for a result or for the means that it comes from.
double roundings_of(const detail::Composite& composite, const Result& result, bool second_order) {
  double most = 1;
  const auto include = [&](const Part& part) {
    const auto matters = [&](const Result& own) {
      return result.is_derived ? composite.survey.stand_in(own) != none : own.series == result.series;
    };
    if (std::ranges::any_of(part.results(), matters)) most = std::max(most, part.model().gradient_roundings);
  };
  std::ranges::for_each(composite.sampled.first_order, include);
  if (second_order) std::ranges::for_each(composite.sampled.second_order, include, &SecondOrder::part);
  return most;
}

/// As Reporter::allow_for_rounding does for one result. Returns the magnitude of the value.
double allow_for_rounding(const Survey& survey, const Snapshots& inputs, std::span<Statistic> result,
                          std::pair<double, double> roundings) {
  const Precision precision = survey.options.precision;
  double squares = 0;
  for (std::size_t input = 0; result.size() > 1 && input < survey.first_component.size(); ++input) {
    if (const int first = survey.first_component[input]; first != none)
      squares += engine::squared_effect_of_rounding(*inputs[input], result.subspan(first), precision);
  }
  const double magnitude = std::max(std::abs(result[0].mean), std::sqrt(squares));
  for (int k = 0; k < std::ssize(result); ++k) {
    const double units = k == 0 ? 1 : k < survey.layout.components ? roundings.first : roundings.second;
    const double least = engine::unit_roundoff(precision) * units * (k == 0 ? magnitude : std::abs(result[k].mean));
    if (result[k].std_error < least && (result[k].std_error > 0 || units > 1)) result[k].std_error = least;
  }
  return magnitude;
}

void warn_of_tails(detail::Composite& composite, const RunOptions& options, const statistics::Summary& summary,
                   std::vector<std::string>& warnings) {
  std::optional<Place> root;
  bool is_weighted = composite.survey.options.shift_normals;
  for (const Part& part : composite.sampled.first_order) {
    detail::Engine& engine = part.engines()->for_run({options.samples});
    if (!root) root = engine.reporter().root_at_zero(engine.current(), options.seed);
    is_weighted |= part.is_weighted();
  }
  engine::warn_of_tails(
      summary, [&](int column) { return composite.survey.describe(column); }, root, is_weighted, warnings);
}

}  // namespace

Estimate judge(detail::Composite& composite, const RunOptions& options, const Snapshots& inputs,
               const std::shared_ptr<detail::ResultTable>& table, Findings findings) {
  const Survey& survey = composite.survey;
  const statistics::Batches run = table->means.run;
  statistics::Summary summary = statistics::summarise(table->means, 0, survey.reported_columns);
  if (summary.may_be_concentrated) warn_of_tails(composite, options, summary, findings.warnings);
  if (findings.has_bent_coins) engine::allow_for_crossings(summary.statistics);
  table->statistics = std::move(summary.statistics);

  detail::EstimateState state{.layout = composite.layout_on(composite.first_engines()->for_run({options.samples})),
                              .samples = run.samples,
                              .table = table,
                              .unit_roundoff = engine::unit_roundoff(survey.options.precision)};
  const bool may_agree_by_chance =
      run.batches() < engine::min_batches_to_agree && run.samples < engine::min_samples_to_agree;
  const auto is_noisy_mean = [&](const Result& r) {
    return r.is_noisy && survey.stand_in(r) != none && !survey.trace.series[r.series].is_near_quantile;
  };
  const bool has_noisy_means = std::ranges::any_of(survey.results, is_noisy_mean) && survey.trace.quantiles.empty();
  for (const Result& result : survey.results) {
    if (survey.stand_in(result) != none) break;
    const std::pair roundings{roundings_of(composite, result, false), roundings_of(composite, result, true)};
    state.gradient_roundings = std::max(state.gradient_roundings, roundings.second);
    for (int first = result.first; first < result.first + result.length * result.width; first += result.width) {
      const std::span<Statistic> own = std::span(table->statistics).subspan(first, result.width);
      const bool is_unseen = (result.is_derived ? has_noisy_means : result.is_noisy) &&
                             std::ranges::all_of(own, [](const Statistic& s) { return s.std_error == 0; });
      if (is_unseen && !may_agree_by_chance && table->unseen.empty()) table->unseen = survey.describe(first);
      const double magnitude = allow_for_rounding(survey, inputs, own, roundings);
      if (result.series == none) state.value_magnitude = magnitude;
      if ((is_unseen && may_agree_by_chance) || (result.is_derived && !findings.has_derived_errors)) {
        for (Statistic& s : own) s.std_error = NAN;
      }
    }
  }
  if (!table->unseen.empty()) findings.warnings.push_back(engine::warning_of_no_error(table->unseen));
  if (survey.has_objective)
    state.statistics.assign(table->statistics.begin(), table->statistics.begin() + survey.results[0].width);
  for (std::set<std::string> said; std::string& warning : findings.warnings) {
    if (said.insert(warning).second) state.warnings.push_back(std::move(warning));
  }
  return detail::Access::make<Estimate>(std::make_shared<const detail::EstimateState>(std::move(state)));
}

}  // namespace montegrad::composite
