#include "host/composite/composite.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace montegrad::detail {

using composite::Part;
using composite::Result;
using ir::none;

Composite::Composite(trace::Trace trace, const CompileOptions& options)
    : survey(shifted(std::move(trace), options), options) {
  for (const bool is_derived : {false, true}) add_first_order(is_derived, is_derived ? derived : sampled);
  for (const bool is_derived : {false, true}) add_second_order(is_derived, is_derived ? derived : sampled);
  centres = pilot_for(trace::Series::Kind::centre);
  histograms = pilot_for(trace::Series::Kind::histogram);
  report_draws();
}

trace::Trace Composite::shifted(trace::Trace trace, const CompileOptions& options) {
  if (options.shift_normals) shift = std::make_unique<composite::ShiftSearch>(trace, options);
  return trace;
}

const std::shared_ptr<Engines>& Composite::first_engines() const { return sampled.first_order.at(0).engines(); }

/// Those of the user's that have an entry in `chosen` and, for derived results, the means.
ir::Flags Composite::parameters(bool is_derived, const std::vector<int>& chosen) const {
  ir::Flags is_param(chosen.size());
  std::ranges::transform(chosen, is_param.begin(), [](int entry) { return entry != none; });
  for (const Result& result : survey.results) {
    if (is_derived && survey.stand_in(result) != none && !result.value_only) is_param[survey.stand_in(result)] = 1;
  }
  return is_param;
}

/// Results share a part only if each, by itself, would give every draw the same estimator.
void Composite::add_first_order(bool is_derived, Parts& parts) {
  const ir::Flags is_param = parameters(is_derived, survey.first_component);
  const auto part_of = [&](std::vector<Result> results) {
    const bool value_only = results[0].value_only;
    return Part(
        survey,
        {.results = std::move(results), .is_param = value_only ? ir::Flags() : is_param, .has_controls = !is_derived});
  };
  const auto can_share = [](const Part& a, const Part& b) {
    const auto chosen = &ir::DrawInfo::chosen;
    const Result &x = a.results()[0], &y = b.results()[0];
    return x.series != none && y.series != none && x.value_only == y.value_only && !a.model().has_boundary_terms &&
           !b.model().has_boundary_terms &&
           (x.value_only ||
            std::ranges::equal(a.model().graph.symbols->draws, b.model().graph.symbols->draws, {}, chosen, chosen));
  };
  std::vector<std::vector<Part>> groups;
  for (const Result& result : survey.results) {
    if (result.is_derived != is_derived) continue;
    Part alone = part_of({result});
    const auto group = std::ranges::find_if(groups, [&](const auto& members) { return can_share(members[0], alone); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(alone));
  }
  for (std::vector<Part>& members : groups) {
    std::vector<Result> results;
    results.reserve(members.size());
    for (const Part& member : members) results.push_back(member.results()[0]);
    if (members.size() > 1) {
      if (Part together = part_of(results); together.is_better_forward()) members = {std::move(together)};
    }
    for (Part& part : members) parts.first_order.emplace_back(std::move(part)).compile();
  }
}

void Composite::add_second_order(bool is_derived, Parts& parts) const {
  const auto add = [&](const Result& result, const std::vector<int>& differentiated, const std::vector<int>& moving,
                       std::vector<composite::Direction> directions) {
    passes::Step along;
    const ir::Flags moves = parameters(is_derived, moving);
    for (int input = 0; input < std::ssize(moves); ++input) {
      if (moves[input]) along[input] = survey.step_input[input];
    }
    Part part(survey, {.results = {result}, .is_param = parameters(is_derived, differentiated), .along = along});
    part.compile();
    parts.second_order.push_back({std::move(part), std::move(directions)});
  };
  std::vector<composite::Direction> axes(survey.layout.hessian_size);
  for (int axis = 0; composite::Direction& direction : axes) direction.axis = axis++;
  for (const Result& result : survey.results) {
    if (result.is_derived != is_derived || result.value_only) continue;
    if (!axes.empty()) add(result, survey.row_in_hessian, survey.row_in_hessian, axes);
    if (survey.layout.has_product) add(result, survey.first_component, survey.along_input, {{}});
  }
}

std::optional<Part> Composite::pilot_for(trace::Series::Kind kind) const {
  const bool is_histogram = kind == trace::Series::Kind::histogram;
  Part::Spec spec{.is_param = ir::Flags(survey.trace.inputs.size()), .is_summed = is_histogram};
  for (int number = 0; number < std::ssize(survey.trace.series); ++number) {
    const trace::Series& series = survey.trace.series[number];
    if (series.kind != kind) continue;
    spec.results.push_back({.series = number,
                            .length = series.length,
                            .name = fmt::format("{} at {}", series.maker, series.place.text())});
    spec.is_param[series.input] = is_histogram ? 1 : 0;
  }
  if (spec.results.empty()) return std::nullopt;
  Part part(survey, std::move(spec));
  part.compile();
  return part;
}

/// A draw is listed again for each part that treats it in another way.
void Composite::report_draws() {
  ResultLayout& layout = survey.layout;
  const Part& first = sampled.first_order.at(0);
  layout.draws = first.model().draws;
  const auto add = [&](const Part& part, const std::string& purpose) {
    for (DrawReport draw : part.model().draws) {
      const auto is_same = [&](const DrawReport& other) {
        return other.place == draw.place && other.distribution == draw.distribution &&
               other.estimator == draw.estimator;
      };
      if (std::ranges::any_of(layout.draws, is_same)) continue;
      draw.reason = fmt::format("for {}, {}", purpose, draw.reason);
      layout.draws.push_back(draw);
    }
  };
  for (const Part& part : sampled.first_order) {
    if (!part.results()[0].value_only) add(part, part.name());
  }
  for (const auto& [part, directions] : sampled.second_order) add(part, "second derivatives");
  for (ResultLayout::Parameter& param : layout.parameters)
    param.is_critic = first.model().critic_inputs[first.engines()->main().number_of(*param.state)] != 0;
}

std::shared_ptr<const ResultLayout> Composite::layout_on(const Engine& engine) {
  std::shared_ptr<const ResultLayout>& kept = layouts_[engine.build().device];
  if (kept) return kept;
  const auto layout = std::make_shared<ResultLayout>(survey.layout);
  layout->device = engine.build().device;
  layout->device_name = engine.build().executable->device_name();
  const auto work_of = [](const Part& part) { return part.passes() * part.engines()->main().reporter().layout().work; };
  for (const Part& part : sampled.first_order) layout->work += work_of(part);
  for (const auto& [part, directions] : sampled.second_order)
    layout->work += static_cast<double>(directions.size()) * work_of(part);
  return kept = layout;
}

std::vector<std::string> Composite::notes() const {
  std::vector<std::string> notes;
  const auto describe = [&](const Part& part, const char* what, std::size_t passes) {
    notes.push_back(fmt::format("{} {} of the samples for {}{}.", passes, passes == 1 ? "pass" : "passes", what,
                                part.name().empty() ? "the objective" : part.name()));
    for (const std::string& note : part.model().notes) notes.push_back("  " + note);
    if (const std::string advice = part.model().advice ? part.model().advice() : ""; !advice.empty())
      notes.push_back("  " + advice);
  };
  for (const Part& part : sampled.first_order) describe(part, "", part.passes());
  for (const auto& [part, directions] : sampled.second_order)
    describe(part, "the second derivatives of ", part.passes() * directions.size());
  if (histograms) notes.emplace_back("A pass or more for the histograms that find quantiles.");
  if (shift) notes.emplace_back("Pilot runs find a shift for the normal noise, whenever an input has changed.");
  const auto has_critic = std::ranges::any_of(survey.trace.graph.symbols->draws, &ir::DrawInfo::has_critic);
  if (has_critic && !survey.has_own_baseline())
    notes.emplace_back("The draws' own baselines are not used, since the objective comes from across or is shifted.");
  return notes;
}

}  // namespace montegrad::detail
