#include "host/composite/run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/composite/derived.hpp"
#include "host/composite/judge.hpp"
#include "host/engine/doubts.hpp"

namespace montegrad::composite {
namespace {

/// What gives every part of the last stage the same batches.
int most_columns(const detail::Composite& composite, std::uint64_t samples) {
  int columns = composite.survey.columns;
  const auto include = [&](const Part& part) {
    columns = std::max(columns, part.engines()->for_run({samples}).columns());
  };
  std::ranges::for_each(composite.sampled.first_order, include);
  std::ranges::for_each(composite.sampled.second_order, include, &SecondOrder::part);
  if (composite.histograms) include(*composite.histograms);
  return columns;
}

}  // namespace

Run::Run(detail::Composite& composite, const RunOptions& options)
    : composite_(composite), settled_{{options.samples, options.seed, options.threads}, {}, composite.survey.warnings} {
  const Survey& survey = composite.survey;
  engine::Partition::of(options.samples, survey.options.sampling, 1);  // a bad count fails before any pilot
  least_columns_ = most_columns(composite, options.samples);
  for (const auto& input : survey.trace.inputs) settled_.inputs.push_back(input->snapshot());
  if (composite.shift) composite.shift->apply(settled_.inputs, options.threads, settled_.warnings);
  if (composite.centres) find_centres(*composite.centres);
  if (!composite.histograms) {
    plan_results();
    return;
  }
  constexpr std::uint64_t growth = 16, least_pilot = 256;
  for (const trace::Quantile& quantile : survey.trace.quantiles)
    searches_.emplace_back(quantile, survey.options.precision);
  for (sample_counts_ = {options.samples}; sample_counts_.back() > growth * least_pilot;)
    sample_counts_.push_back(sample_counts_.back() / growth);
  plan_histograms(true);
}

Run::Run(detail::Composite& composite, Settled settled)
    : composite_(composite),
      settled_(std::move(settled)),
      least_columns_(most_columns(composite, settled_.options.samples)) {
  plan_results();
}

void Run::find_centres(const Part& part) {
  constexpr std::uint64_t enough = 256;
  std::vector<double> centres(part.rows());
  for (int number = 0; number < part.passes(); ++number) {
    const Pass pass = part.pass(number, settled_.inputs, std::min(settled_.options.samples, enough));
    const statistics::BatchMeans& means = part.run(pass, settled_.options).means;
    part.for_each_entry(number, [&](const Part::Entry& entry) {
      const double mean = statistics::summarise(means, entry.column, 1).statistics[0].mean;
      centres[entry.row] = composite_.survey.options.precision == Precision::float32 ? static_cast<float>(mean) : mean;
    });
  }
  for (auto first = centres.begin(); const Result& result : part.results()) {
    settled_.inputs[composite_.survey.trace.series[result.series].input] = snapshot_of({first, first + result.length});
    first += result.length;
  }
}

void Run::plan_histograms(bool is_new_count) {
  for (std::size_t k = 0; k < searches_.size(); ++k) {
    if (is_new_count) searches_[k].start(sample_counts_.back(), sample_counts_.size() > 1);
    if (!searches_[k].is_done())
      settled_.inputs[composite_.survey.trace.quantiles[k].edges_input] = snapshot_of(searches_[k].edges());
  }
  if (composite_.histograms) jobs_ = {{&*composite_.histograms, 0, nullptr}};
}

void Run::plan_results() {
  jobs_.clear();
  for (const Part& part : composite_.sampled.first_order) {
    for (int number = 0; number < part.passes(); ++number) jobs_.push_back({&part, number, nullptr});
  }
  for (const auto& [part, directions] : composite_.sampled.second_order) {
    for (const Direction& direction : directions) {
      for (int number = 0; number < part.passes(); ++number) jobs_.push_back({&part, number, &direction});
    }
  }
}

RunOptions Run::options() const {
  RunOptions options = settled_.options;
  if (!is_last_stage()) options.samples = sample_counts_.back();
  return options;
}

Pass Run::pass(int number) const {
  const auto& [part, own_number, direction] = jobs_[number];
  Snapshots inputs = settled_.inputs;
  if (direction != nullptr) direction->set_steps(composite_.survey, inputs);
  return part->pass(own_number, inputs, options().samples, least_columns_);
}

void Run::with_pass(int number, const std::function<void(const Pass&)>& work) const {
  jobs_[number].part->blamed([&] { work(pass(number)); });
}

void Run::take(int number, const std::function<void(const Pass&)>& sum) {
  with_pass(number, [&](const Pass& pass) {
    sum(pass);
    auto [means, warnings, has_bent_coins] = pass.engine->measure(settled_.options.seed);
    if (is_last_stage()) {
      add_to_table(jobs_[number], means);
      std::ranges::move(warnings, std::back_inserter(settled_.warnings));
      has_bent_coins_ |= has_bent_coins;
      return;
    }
    const trace::Trace& trace = composite_.survey.trace;
    for (std::size_t k = 0; k < searches_.size(); ++k) {
      const auto& bins = trace.inputs[trace.series[trace.quantiles[k].histogram].input];
      if (!searches_[k].is_done()) searches_[k].take(means, pass.engine->reporter().layout().find(*bins).first);
    }
  });
}

void Run::add_to_table(const Job& job, const statistics::BatchMeans& means) {
  const Survey& survey = composite_.survey;
  if (!table_) {
    table_ = std::make_shared<detail::ResultTable>();
    table_->means.columns = survey.columns;
    table_->means.lay_out(means.run, true);
  }
  job.part->for_each_entry(job.number, [&](const Part::Entry& entry) {
    const auto add = [&](int component, double share) {
      const int column = job.part->first_column(entry.row) + component;
      for (int b = 0; b < means.batches(); ++b) table_->means.at(b, column) += share * means.at(b, entry.column);
    };
    if (job.direction == nullptr) {
      add(entry.input == none ? 0 : survey.first_component[entry.input] + entry.element, 1);
    } else if (entry.input != none) {
      job.direction->for_each_component(survey, entry.input, entry.element, add);
    }
  });
}

std::optional<Estimate> Run::end_stage() {
  if (is_last_stage()) return finish();
  const bool is_done = std::ranges::all_of(searches_, &QuantileSearch::is_done);
  if (is_done) sample_counts_.pop_back();
  if (!is_last_stage()) {
    plan_histograms(is_done);
    return std::nullopt;
  }
  const trace::Trace& trace = composite_.survey.trace;
  for (std::size_t k = 0; k < searches_.size(); ++k) {
    settled_.inputs[trace.quantiles[k].window_input] = snapshot_of(searches_[k].window());
    const trace::Series& series = trace.series[trace.quantiles[k].histogram];
    if (const std::string doubt = searches_[k].doubt(); !doubt.empty())
      settled_.warnings.push_back(fmt::format("{}: {}: {}", series.place.text(), series.maker, doubt));
  }
  plan_results();
  return std::nullopt;
}

Estimate Run::finish() {
  Findings findings{.warnings = std::move(settled_.warnings), .has_bent_coins = has_bent_coins_};
  const auto& [first_order, second_order] = composite_.derived;
  if (!first_order.empty()) {
    findings.has_derived_errors =
        Derived(composite_.survey, first_order, second_order, settled_.inputs).add_to(*table_, findings.warnings);
  }
  return judge(composite_, settled_.options, settled_.inputs, std::exchange(table_, nullptr), std::move(findings));
}

std::optional<std::uint64_t> Run::run_here(const std::function<bool(const Progress&)>& on_progress, bool to_the_end) {
  struct Stopped {
    std::uint64_t done;
  };
  try {
    while (to_the_end || !is_last_stage()) {
      for (int number = 0; number < passes(); ++number) {
        take(number, [&](const Pass& pass) {
          RunOptions own = options();
          if (on_progress) {
            own.on_progress = [&](const Progress& p) {
              const std::uint64_t total = is_last_stage() ? p.total : settled_.options.samples;
              const Progress whole = is_last_stage() ? progress_of(p, number, passes()) : Progress{0, total};
              if (!on_progress(whole) && whole.done < whole.total) throw Stopped{whole.done};
              return true;
            };
          }
          pass.engine->start(pass.partition, pass.inputs, own);
          pass.engine->run_share(pass.partition.share(0, 1), own);
        });
      }
      if (is_last_stage()) break;
      end_stage();
    }
  } catch (const Stopped& stopped) {
    return stopped.done;
  }
  return std::nullopt;
}

Progress progress_of(const Progress& in_pass, int number, int passes) {
  if (number + 1 == passes && in_pass.done == in_pass.total) return in_pass;
  const double done = (static_cast<double>(in_pass.total) * number + static_cast<double>(in_pass.done)) / passes;
  return {std::min(static_cast<std::uint64_t>(done), in_pass.total - 1), in_pass.total};
}

/// The passes that a stopped run has finished are of no use without the others, so it starts again, for a small part of
/// the time that it took.
Estimate estimate(detail::Composite& composite, const RunOptions& options) {
  Run run(composite, options);
  const std::optional<std::uint64_t> stopped = run.run_here(options.on_progress, true);
  if (!stopped) return run.finish();
  constexpr std::uint64_t part = 16, least = 64;
  Run shorter(composite,
              RunOptions{std::min(std::max(*stopped / part, least), options.samples), options.seed, options.threads});
  shorter.run_here(nullptr, true);
  const Estimate finished = shorter.finish();
  detail::EstimateState state = *detail::Access::state(finished);
  state.warnings.insert(state.warnings.begin(), engine::warning_of_stop(state.samples, options.samples));
  return detail::Access::make<Estimate>(std::make_shared<const detail::EstimateState>(std::move(state)));
}

}  // namespace montegrad::composite
