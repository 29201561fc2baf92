#include "host/composite/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/ir/limits.hpp"

namespace montegrad::composite {
namespace {

using ir::Id;
using ir::Op;
using Kind = trace::Series::Kind;

bool is_own_cost(const ir::Node& node) { return node.op == Op::cost && node.objective() == 0; }

}  // namespace

Survey::Survey(trace::Trace traced, CompileOptions chosen) : trace(std::move(traced)), options(std::move(chosen)) {
  find_stages();
  list_results();
  lay_out_parameters();
  lay_out_second_order();
  lay_out_columns();
}

void Survey::find_stages() {
  const ir::Graph& g = trace.graph;
  std::vector<int> series_of(trace.inputs.size(), none);
  for (int k = 0; k < std::ssize(trace.series); ++k) {
    if (trace.series[k].kind == Kind::mean) series_of[trace.series[k].input] = k;
  }
  const auto is_mean = [&](Id id) { return g[id].op == Op::input && series_of[g[id].input()] != none; };
  noisy_ = passes::find_noisy(g);
  after_across_ = ir::find_downstream(g, is_mean, ir::every_edge);
  const auto refuse = [&](Id id, const char* what) {
    const ir::Flags sources = ir::find_upstream(g, [&](Id x) { return x == id; }, ir::every_edge);
    Id source = 0;
    while (!sources[source] || !is_mean(source)) ++source;
    const trace::Series& series = trace.series[series_of[g[source].input()]];
    throw Error(fmt::format(
        "{}: the result of {} at {} {}; it is known only once every sample is done. Expand the expression into means "
        "of the draws, or take the result from an earlier run, as Data.",
        g[id].place.text(), series.maker, series.place.text(), what));
  };
  const ir::Flags live = ir::find_live(g);
  for (Id id = 0; id < g.size(); ++id) {
    if (!live[id] || !after_across_[id]) continue;
    if (noisy_[id]) refuse(id, "is used with a draw");
    if (g[id].op == Op::record && trace.series[g[id].series()].kind != Kind::output)
      refuse(id, "is taken across samples again");
    if (g[id].op == Op::cost && !is_own_cost(g[id])) refuse(id, "is used in a control variate");
    has_derived_cost_ |= g[id].op == Op::cost;
  }
}

bool Survey::is_derived(Id effect) const {
  return after_across_[effect] || (has_derived_cost_ && is_own_cost(trace.graph[effect]) && !noisy_[effect]);
}

void Survey::list_results() {
  const ir::Graph& g = trace.graph;
  const auto is_unsummed = [&](const ir::Node& node, std::size_t /*k*/) {
    return node.op != Op::draw || g.symbols->draws[node.draw()].requested != Estimator::enumerate;
  };
  const ir::Flags random = ir::find_downstream(g, [&](Id id) { return g[id].op == Op::noise; }, is_unsummed);
  for (const bool derived : {false, true}) {
    Result costs{.is_derived = derived, .value_only = options.value_only};
    bool exists = !derived && trace.series.empty();
    for (Id id = 0; id < g.size(); ++id) {
      if (!is_own_cost(g[id]) || is_derived(id) != derived) continue;
      exists = true;
      costs.is_noisy |= random[id] != 0;
    }
    if (exists) results.push_back(costs);
  }
  has_objective = !results.empty();

  std::vector<Result> all(trace.series.size());
  for (Id id = 0; id < g.size(); ++id) {
    if (g[id].op != Op::record) continue;
    const trace::Series& series = trace.series[g[id].series()];
    all[g[id].series()] = {.series = g[id].series(),
                           .is_derived = is_derived(id),
                           .is_noisy = random[id] != 0,
                           .value_only = options.value_only || (series.output && series.output->value_only),
                           .length = series.length,
                           .name = series.output ? "output " + series.output->name
                                                 : fmt::format("{} at {}", series.maker, series.place.text())};
    if (series.output) results.push_back(all[g[id].series()]);
  }
  if (results.empty()) {
    throw Error(
        fmt::format("{}: the model neither returns nor records the result of {}; it has nothing to estimate. "
                    "Return that, or record it in an Output.",
                    trace.series[0].place.text(), trace.series[0].maker));
  }

  const auto inputs_read_by = [&](bool value_only_too) {
    std::vector<Result> readers = results;
    std::erase_if(readers, [&](const Result& r) { return !r.is_derived || (r.value_only && !value_only_too); });
    const ir::Flags effects = readers.empty() ? ir::Flags(g.size()) : effects_of(readers);
    const ir::Flags read = ir::find_upstream(
        g, [&](Id id) { return effects[id] && (value_only_too || g[id].op != Op::tally); }, ir::every_edge);
    ir::Flags inputs(trace.inputs.size());
    for (Id id = 0; id < g.size(); ++id) {
      if (read[id] && g[id].op == Op::input) inputs[g[id].input()] = 1;
    }
    return inputs;
  };
  const ir::Flags read = inputs_read_by(true), differentiated = inputs_read_by(false);
  for (Result& mean : all) {
    const int input = stand_in(mean);
    if (input == none || !read[input]) continue;
    mean.value_only = !differentiated[input];
    results.push_back(mean);
  }
}

int Survey::stand_in(const Result& result) const {
  return result.series != none && trace.series[result.series].kind == Kind::mean ? trace.series[result.series].input
                                                                                 : none;
}

ir::Flags Survey::effects_of(const std::vector<Result>& wanted) const {
  const ir::Graph& g = trace.graph;
  const bool derived = wanted.at(0).is_derived;
  const auto is_wanted = [&](int series) { return std::ranges::count(wanted, series, &Result::series) > 0; };
  ir::Flags effects(g.size());
  for (Id id = 0; id < g.size(); ++id) {
    if (!ir::is_effect(g[id].op)) continue;
    const bool belongs = g[id].op == Op::record ? is_wanted(g[id].series())
                         : is_own_cost(g[id])   ? is_wanted(none) && is_derived(id) == derived
                         : derived              ? !noisy_[id]
                                                : !after_across_[id];
    effects[id] = belongs ? 1 : 0;
  }
  return effects;
}

void Survey::lay_out_parameters() {
  const ir::Graph& g = trace.graph;
  layout.value_only = options.value_only;
  first_component.assign(trace.inputs.size(), none);
  const ir::Flags used = ir::find_upstream(
      g, [&](Id id) { return ir::is_effect(g[id].op) && g[id].op != Op::tally; },
      [](const ir::Node& node, std::size_t /*k*/) { return node.op != Op::stop_gradient; });
  ir::Flags is_used(trace.inputs.size());
  for (Id id = 0; id < g.size(); ++id) {
    if (used[id] && g[id].op == Op::input) is_used[g[id].input()] = 1;
  }
  for (const std::size_t k : trace::as_declared(trace.inputs)) {
    const auto& input = trace.inputs[k];
    if (!input->is_param || input->is_hidden || options.value_only) continue;
    first_component[k] = layout.components;
    layout.add({input});
    if (is_used[k]) continue;
    warnings.push_back(
        fmt::format("{}: no result depends on parameter {}, or only through stop_gradient, so its gradient is 0. Make "
                    "it Data if that is meant.",
                    input->place.text(), input->name));
  }
  for (std::string& warning : layout.namesakes()) warnings.push_back(std::move(warning));
}

int Survey::number_of(const std::shared_ptr<detail::InputState>& param, const char* option) const {
  const auto number = static_cast<int>(std::ranges::find(trace.inputs, param) - trace.inputs.begin());
  if (options.value_only)
    throw Error(fmt::format("The compile options set both value_only and {}; they conflict. Drop one.", option));
  if (number < std::ssize(first_component)) return number;
  throw Error(fmt::format(
      "{}: parameter {} is in the option {}, but the model never read it. Pass the same Param that the model "
      "reads, or a copy of it.",
      param->place.text(), param->name, option));
}

void Survey::lay_out_second_order() {
  const auto inputs = static_cast<int>(trace.inputs.size());
  row_in_hessian = step_input = along_input = std::vector<int>(inputs, none);
  for (const AnyParam& param : options.hessian) {
    const int number = number_of(detail::Access::state(param), "hessian");
    if (row_in_hessian[number] != none) continue;
    row_in_hessian[number] = layout.hessian_size;
    layout.in_hessian.push_back({trace.inputs[number], layout.hessian_size});
    layout.hessian_size += param.size();
    if (layout.hessian_size <= ir::limits::hessian_rows) continue;
    throw Error(fmt::format("{}: with {} the Hessian has more than {} rows, which is the limit. Use hessian_along.",
                            trace.inputs[number]->place.text(), param.name(), ir::limits::hessian_rows));
  }
  for (const Along& along : options.hessian_along) {
    const auto &param = detail::Access::param(along), &direction = detail::Access::direction(along);
    const int number = number_of(param, "hessian_along");
    if (along_input[number] != none || param->size != direction->size || param->rows != direction->rows) {
      throw Error(
          fmt::format("{}: {} is the direction for parameter {}, which {}; it needs one, of its own shape. Check "
                      "hessian_along.",
                      direction->place.text(), direction->name, param->name,
                      along_input[number] != none ? "has another" : "has another shape"));
    }
    along_input[number] = trace.add_input(direction);
    layout.has_product = true;
  }
  if (layout.width() == layout.components) return;
  for (const Result& result : results) {
    if (result.series == none || result.value_only || !trace.series[result.series].is_near_quantile) continue;
    throw Error(fmt::format(
        "{}: second derivatives were asked of {}; they depend on the density at the quantile, which has no unbiased "
        "estimate. Take the difference of two gradients with one seed, or record it in a value_only Output.",
        trace.series[result.series].place.text(), trace.series[result.series].maker));
  }
  for (int k = 0; k < inputs; ++k) {
    const auto input = trace.inputs[k];
    if (input->is_param)
      step_input[k] = trace.add_input(detail::make_hidden_input("a direction", input->place, input->size, false));
  }
}

void Survey::lay_out_columns() {
  for (Result& result : results) {
    result.width = result.value_only ? 1 : layout.width();
    result.first = result.series == none ? 0 : columns;
    const std::int64_t end = result.first + std::int64_t{result.length} * result.width;
    if (end > ir::limits::gradient_components) {
      throw Error(
          fmt::format("The results and their derivatives are more than {} numbers, which is the limit. Record "
                      "fewer, make some value_only, or make some parameters Data.",
                      ir::limits::gradient_components));
    }
    columns = static_cast<int>(end);
    if (stand_in(result) == none) reported_columns = columns;
    if (result.series == none || stand_in(result) != none) continue;
    const trace::Series& series = trace.series[result.series];
    if (std::ranges::any_of(layout.outputs,
                            [&](const auto& other) { return other.state->name == series.output->name; })) {
      warnings.push_back(
          fmt::format("{}: two outputs are named {}, so messages and tables cannot tell them apart. Rename one.",
                      series.output->place.text(), series.output->name));
    }
    layout.outputs.push_back({series.output, result.first, result.length, result.width, series.is_vector});
  }
}

std::string Survey::describe(int column) const {
  for (const auto& output : layout.outputs) {
    const int place = column - output.first;
    if (place >= 0 && place < output.size * output.width)
      return fmt::format("{} of output {}", layout.describe(place % output.width),
                         output.element_name(place / output.width));
  }
  return layout.describe(column);
}

}  // namespace montegrad::composite
