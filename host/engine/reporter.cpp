#include "host/engine/reporter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/engine/blame.hpp"
#include "host/engine/doubts.hpp"
#include "host/ir/work.hpp"
#include "host/statistics/controls.hpp"
#include "kernels/simd/batches.hpp"

namespace montegrad::engine {
namespace {

using Kind = passes::Output::Kind;

kernels::Slice first_slice(const Partition& partition, std::uint64_t seed) {
  return {.seed = seed, .end = partition.samples, .group = partition.group(), .batch_bits = partition.batch_bits};
}

std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Reporter::Reporter(const detail::TracedModel& traced, const Build& build, Hoisted& hoisted)
    : model_(traced.model.graph),
      gradient_roundings_(traced.model.gradient_roundings),
      is_weighted_(traced.is_weighted),
      build_(build),
      hoisted_(hoisted),
      layout_(std::make_shared<detail::ResultLayout>()) {
  const trace::Inputs& inputs = traced.inputs;
  const ir::Symbols& symbols = build.schedule->symbols();
  *layout_ = {.value_only = traced.value_only,
              .draws = traced.model.draws,
              .device = build.device,
              .device_name = build.executable->device_name()};
  const auto [least_work, most_work] = ir::work_of(*build.schedule);
  layout_->work = std::min(most_work, 8 * least_work);  // a loop that can end early mostly does
  std::vector<int> first_component(inputs.size()), parameter_of(inputs.size());
  std::vector<bool> has_gradient(inputs.size());
  for (const passes::Output& output : build.outputs) {
    if (output.kind == Kind::gradient && output.objective == 0) has_gradient[output.id] = true;
  }
  for (const std::size_t k : trace::as_declared(inputs)) {
    if (!symbols.inputs[k].is_param) continue;
    first_component[k] = layout_->components;
    first_component_of_input_.emplace_back(k, first_component[k]);
    parameter_of[k] = static_cast<int>(layout_->parameters.size());
    layout_->add({.state = inputs[k], .is_critic = traced.model.critic_inputs[k] != 0});
    if (has_gradient[k]) continue;
    about_parameters_.push_back(
        fmt::format("{}: the objective does not depend on parameter {}, or only through stop_gradient, "
                    "so its gradient is 0. Make it Data if that is meant.",
                    inputs[k]->place.text(), inputs[k]->name));
  }
  const std::vector<std::string> namesakes = layout_->namesakes();
  about_parameters_.insert(about_parameters_.begin(), namesakes.begin(), namesakes.end());

  means_.columns = symbols.objectives() * layout_->components;
  for (const ir::TallyInfo& tally : symbols.tallies)
    tally_columns_.push_back(std::exchange(means_.columns, means_.columns + tally.length));
  std::vector<int> output_columns;
  output_columns.reserve(build.outputs.size());
  for (const passes::Output& output : build.outputs) {
    parameter_of_output_.push_back(output.kind == Kind::gradient ? parameter_of[output.id] : ir::none);
    output_columns.push_back(output.kind == Kind::tally
                                 ? tally_columns_[output.id]
                                 : output.objective * layout_->components +
                                       (output.kind == Kind::value ? 0 : first_component[output.id]));
  }
  hoisted.place_outputs(std::move(output_columns), build.device != Device::reference);
}

detail::EstimateState Reporter::report(BatchSums& sums, std::uint64_t samples_done, std::uint64_t seed,
                                       detail::AverageState* average, bool is_step) {
  detail::EstimateState state{layout_, {}, joined(about_parameters_, standing_warnings_), samples_done};
  std::vector<std::string>& warnings = state.warnings;
  if (samples_done < sums.partition().samples)
    warnings.push_back(warning_of_stop(samples_done, sums.partition().samples));
  find_means(sums, samples_done, warnings);

  statistics::Summary summary = statistics::summarise(means_, 0, layout_->components);
  if (!std::ranges::all_of(summary.statistics, [](const Statistic& s) { return std::isfinite(s.mean); }))
    throw first_non_finite(sums.partition(), seed);
  if (is_step && summary.concentrated.empty()) {
    state.errors_may_warn = summary.may_be_concentrated && has_root();
  } else if (summary.may_be_concentrated) {
    warn_of_tails(
        summary, [&](int k) { return layout_->describe(k); }, root_at_zero(sums.partition(), seed), is_weighted_,
        warnings);
  }
  judge_zero_errors(summary, warnings);
  if (warn_of_crossings(means_, build_.schedule->symbols().tallies, tally_columns_, warnings))
    allow_for_crossings(summary.statistics);
  use_tallies([&](int number) { return mean_of_tally(number); }, samples_done, seed, average, warnings);
  state.statistics = std::move(summary.statistics);
  allow_for_rounding(state);
  return state;
}

Reporter::Measured Reporter::measure(BatchSums& sums, std::uint64_t seed, detail::AverageState* average) {
  Measured measured{means_, standing_warnings_};
  find_means(sums, sums.partition().samples, measured.warnings);
  for (int batch = 0; batch < means_.batches(); ++batch) {
    if (!kernels::simd::all_finite(means_.row(batch))) throw first_non_finite(sums.partition(), seed);
  }
  measured.has_bent_coins =
      warn_of_crossings(means_, build_.schedule->symbols().tallies, tally_columns_, measured.warnings);
  use_tallies([&](int number) { return mean_of_tally(number); }, means_.run.samples, seed, average, measured.warnings);
  return measured;
}

void Reporter::find_means(BatchSums& sums, std::uint64_t samples_done, std::vector<std::string>& warnings) {
  const std::vector<Place>& controls = build_.schedule->symbols().controls;
  const std::span<const double> totals = sums.finish(samples_done);
  if (!controls.empty()) means_.values.clear();  // they change columns that nothing rewrites
  pull_back(totals, sums.partition(), means_);
  if (!controls.empty())
    std::ranges::move(statistics::subtract_controls(means_, layout_->components, controls),
                      std::back_inserter(warnings));
}

std::vector<double> Reporter::mean_of_tally(int number) const {
  const statistics::Summary summary =
      statistics::summarise(means_, tally_columns_[number], build_.schedule->symbols().tallies[number].length);
  std::vector<double> means(summary.statistics.size());
  std::ranges::transform(summary.statistics, means.begin(), &Statistic::mean);
  return means;
}

Error Reporter::first_non_finite(const Partition& partition, std::uint64_t seed) const {
  int bad = 0;
  while (bad + 1 < means_.batches() && kernels::simd::all_finite(means_.row(bad))) ++bad;
  return non_finite(means_.row(bad), first_slice(partition, seed), std::nullopt);
}

std::shared_ptr<const detail::ResultTable> Reporter::table(const std::vector<Statistic>& statistics) const {
  return std::make_shared<const detail::ResultTable>(detail::ResultTable{means_, statistics});
}

Reporter::Pooled Reporter::report_pooled(std::span<const double> row, const Partition& partition, std::uint64_t seed,
                                         detail::AverageState* average) {
  const ir::Symbols& symbols = build_.schedule->symbols();
  const double weight = 1 / static_cast<double>(partition.samples);
  const std::vector<detail::Gradient::Part> outputs = hoisted_.pull_back_in_place(row, weight);
  Pooled pooled{{layout_, {}, joined(about_parameters_, standing_warnings_), partition.samples}, {layout_.get()}};
  pooled.gradient.parts.resize(layout_->parameters.size());
  std::vector<std::vector<double>> tallies(symbols.tallies.size());
  for (std::size_t k = 0; k < tallies.size(); ++k) tallies[k].resize(symbols.tallies[k].length);
  double value = 0;
  bool has_zero_gradient = false;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const auto [is_total, first, length] = build_.arrays->stages().lowering().outputs[k];
    const std::span<const double> values(outputs[k].values, length);
    if (!is_total && !kernels::simd::all_finite(values)) {
      statistics::BatchMeans one{.columns = means_.columns};
      pull_back(row, {partition.samples, partition.as_summed().batch_bits}, one);
      throw non_finite(one.row(0), first_slice(partition, seed), std::nullopt);
    }
    const auto mean = [scale = outputs[k].scale](double x) { return x * scale; };
    const passes::Output& output = build_.outputs[k];
    if (output.kind == Kind::value) value = mean(values[0]);
    if (output.kind == Kind::tally) std::ranges::transform(values, tallies[output.id].begin(), mean);
    if (output.kind != Kind::gradient) continue;
    pooled.gradient.parts[parameter_of_output_[k]] = outputs[k];
    has_zero_gradient |= std::ranges::all_of(values, [](double x) { return x == 0; });
  }
  pooled.state.statistics = {pooled_value(value, row.subspan(symbols.row_width()), partition)};
  // These are the only ways to a warning about the errors.
  pooled.state.errors_may_warn = partition.batches() >= statistics::min_batches_to_judge ||
                                 !partition.samples_are_independent || pooled.state.statistics[0].std_error == 0 ||
                                 (has_zero_gradient && partition.batches() > 1);
  use_tallies([&](int number) { return tallies[number]; }, partition.samples, seed, average, pooled.state.warnings);
  return pooled;
}

Statistic pooled_value(double mean, std::span<const double> costs, const statistics::Batches& batches) {
  statistics::BatchMeans means{.columns = 1};
  means.lay_out(batches, false);
  for (int b = 0; b < batches.batches(); ++b) means.at(b, 0) = costs[b] / static_cast<double>(batches.samples_in(b));
  Statistic value = statistics::summarise(means, 0, 1).statistics[0];
  value.mean = mean;
  return value;
}

void Reporter::use_tallies(const Tally& tally, std::uint64_t samples, std::uint64_t seed, detail::AverageState* average,
                           std::vector<std::string>& warnings) const {
  const ir::Symbols& symbols = build_.schedule->symbols();
  for (int number = 0; number < std::ssize(symbols.tallies); ++number) {
    const auto& [length, warning, other, least_share, only_if_constant] = symbols.tallies[number];
    const double mean = warning.empty() || only_if_constant ? 0 : tally(number)[0];
    if (mean == 0) continue;
    const double noticeable = std::max(0.05 / std::sqrt(static_cast<double>(samples)), least_share);
    if (other == ir::none || std::min(mean, tally(other)[0]) > noticeable) warnings.push_back(warning);
  }
  if (average != nullptr && average->update(tally(build_.hooks.credit_tally), tally(build_.hooks.count_tally), seed)) {
    warnings.emplace_back(
        "The moving average has already seen this seed's samples, which biases the gradient. Give each run its own "
        "seed.");
  }
}

void Reporter::pull_back(std::span<const double> totals, const statistics::Batches& run,
                         statistics::BatchMeans& means) {
  means.lay_out(run, hoisted_.writes_columns());
  weights_.assign(means.batches(), 1 / static_cast<double>(run.batch()));
  weights_.back() = 1 / static_cast<double>(run.samples_in(means.batches() - 1));
  hoisted_.pull_back({totals, weights_, means.values.data(), means.batch_step, means.column_step});
}

bool Reporter::has_root() {
  if (!has_root_) has_root_ = has_root_to_watch(model_);
  return *has_root_;
}

std::optional<Place> Reporter::root_at_zero(const Partition& partition, std::uint64_t seed, const Snapshots* inputs) {
  if (!has_root()) return std::nullopt;
  return find_root_that_reaches_zero(
      {model_, inputs != nullptr ? *inputs : hoisted_.inputs(), first_slice(partition, seed)});
}

/// Rounding that is the same in every sample does not show in the spread of the batches: that of the result, and, for
/// the value, that of the parameters.
void Reporter::allow_for_rounding(detail::EstimateState& state) const {
  const Precision precision = build_.schedule->symbols().precision;
  double squares = 0;
  for (const auto& [number, first] : first_component_of_input_)
    squares +=
        squared_effect_of_rounding(*hoisted_.inputs()[number], std::span(state.statistics).subspan(first), precision);
  const double unit = state.unit_roundoff = unit_roundoff(precision);
  Statistic& value = state.statistics[0];
  state.value_magnitude = std::max(std::abs(value.mean), std::sqrt(squares));
  if (value.std_error > 0) value.std_error = std::max(value.std_error, state.rounding_floor(0));
  state.gradient_roundings = gradient_roundings_;
  for (Statistic& s : std::span(state.statistics).subspan(1)) {
    const double least = unit * gradient_roundings_ * std::abs(s.mean);
    if (s.std_error < least && s.std_error > 0) s.std_error = least;
  }
}

void Reporter::judge_zero_errors(statistics::Summary& summary, std::vector<std::string>& warnings) {
  const auto has_no_error = [](const Statistic& s) { return s.std_error == 0; };
  if (means_.batches() < min_batches_to_agree && means_.run.samples < min_samples_to_agree) {
    if (std::ranges::none_of(summary.statistics, has_no_error)) return;
    const std::vector<bool> random = random_components();
    for (int k = 0; k < layout_->components; ++k) {
      if (random[k] && has_no_error(summary.statistics[k]))
        summary.statistics[k].std_error = std::numeric_limits<double>::quiet_NaN();
    }
    return;
  }
  // A boundary term can be the same in every sample. Its error is then its rounding, which is allowed for later.
  for (Statistic& s : std::span(summary.statistics).subspan(gradient_roundings_ > 1 ? 1 : layout_->components)) {
    if (has_no_error(s)) s.std_error = 0x1p-53 * std::abs(s.mean);
  }
  // A value whose slope varies by sample is constant only at these inputs, as at a zero start.
  const auto is_scored = [](const DrawReport& draw) { return draw.estimator == Estimator::score; };
  const bool is_at_a_still_point =
      !std::ranges::all_of(summary.statistics, has_no_error) && std::ranges::none_of(layout_->draws, is_scored);
  std::vector<int> unseen;
  if (has_no_error(summary.statistics[0]) && !is_at_a_still_point) unseen.push_back(0);
  for (const auto& [param, first, is_critic] : layout_->parameters) {
    const auto is_zero = [](const Statistic& s) { return s.mean == 0 && s.std_error == 0; };
    if (std::ranges::all_of(std::span(summary.statistics).subspan(first, param->size), is_zero))
      unseen.push_back(first);
    if (means_.run.samples_are_independent) continue;
    // Sobol points can put the same number of samples across a kink in every batch.
    for (int k = first; k < first + param->size; ++k) {
      if (summary.statistics[k].std_error == 0 && summary.statistics[k].mean != 0) unseen.push_back(k);
    }
  }
  if (unseen.empty()) return;
  const std::vector<bool> random = random_components();
  std::erase_if(unseen, [&](int component) { return !random[component]; });
  if (!unseen.empty()) warnings.push_back(warning_of_no_error(layout_->describe(unseen[0])));
}

std::vector<double> Reporter::pull_back_one(std::span<const double> totals) {
  statistics::BatchMeans one{.columns = means_.columns};
  pull_back(totals, {.samples = 1}, one);
  std::vector<double> outputs = one.row(0);
  outputs.resize(static_cast<std::size_t>(build_.schedule->symbols().objectives()) * layout_->components);
  return outputs;
}

Error Reporter::non_finite(const NonFiniteSample& found, const kernels::Slice& slice) {
  return non_finite(pull_back_one(found.totals), slice, found.sample);
}

Error Reporter::non_finite(std::span<const double> outputs, const kernels::Slice& slice,
                           std::optional<kernels::u64> sample) const {
  const std::string when = sample ? fmt::format("in sample {}", *sample) : "at these inputs, in every sample";
  const auto bad = std::ranges::find_if(outputs, [](double x) { return !std::isfinite(x); });
  if (bad == outputs.end()) {
    return Error(fmt::format(
        "The sum of the terms overflows {}; it must be finite. Scale the cost down, or use Precision::float64.", when));
  }
  const Replay replay{model_, hoisted_.inputs(), slice, sample.value_or(0)};
  const int component = static_cast<int>(bad - outputs.begin()) % layout_->components;
  const std::optional<Blame> blame = component == 0 ? blame_cost(replay) : blame_gradient(replay, *build_.schedule);
  const std::string start = blame && blame->place.line != 0 ? blame->place.text() + ": " : "";
  const std::string cause = blame ? blame->text + ". " : "";
  if (component == 0) {
    return Error(
        fmt::format("{}{}The cost is {} {}; it must be finite. Look for log, sqrt or a division outside its domain, an "
                    "overflow in exp, or a log_prob outside its support, and guard it with select or max.",
                    start, cause, show(*bad), when));
  }
  return Error(
      fmt::format("{}{}The cost is finite, but {} is {} {}; it must be finite too. Look for sqrt, pow or log at 0, "
                  "and keep their argument away from it with max.",
                  start, cause, layout_->describe(component), show(*bad), when));
}

std::vector<bool> Reporter::random_components() {
  const std::vector<double> outputs = pull_back_one(hoisted_.random_columns());
  const std::vector<double> at_zero = pull_back_one(std::vector<double>(build_.schedule->symbols().row_width()));
  std::vector<bool> random(layout_->components);
  for (int k = 0; k < layout_->components; ++k) random[k] = outputs[k] != at_zero[k];
  return random;
}

}  // namespace montegrad::engine
