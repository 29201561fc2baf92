#include "host/composite/part.hpp"

#include <algorithm>

#include "host/ir/limits.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::composite {

Part::Part(const Survey& survey, Spec spec)
    : spec_(std::move(spec)), options_(options_for(survey)), traced_(blamed([&] { return select(survey); })) {}

CompileOptions Part::options_for(const Survey& survey) const {
  CompileOptions options = survey.options;
  options.value_only = false;
  const Result& first = spec_.results.at(0);
  // A guess at the objective's costs says nothing of another's. Under a shift, a score's own mean is not 0.
  using Kind = decltype(detail::Access::kind(options.baseline));
  const bool is_none = detail::Access::kind(options.baseline) == Kind::none || options.shift_normals;
  if (first.series != none || !spec_.along.empty() || !survey.has_own_baseline())
    options.baseline = is_none ? Baseline::none : Baseline::leave_one_out;
  if (!first.is_derived) return options;
  return {.device = Device::reference, .precision = Precision::float64};
}

detail::TracedModel Part::select(const Survey& survey) {
  trace::Trace trace{survey.trace.graph, survey.trace.inputs};
  const bool is_objective = spec_.results[0].series == none && spec_.along.empty();
  passes::Selection selection{.effects = survey.effects_of(spec_.results),
                              .keeps_controls = spec_.has_controls,
                              .keeps_critics = is_objective && survey.has_own_baseline(),
                              .is_param = spec_.is_param,
                              .precision = options_.precision};
  for (const Result& result : spec_.results) {
    selection.first_weight[result.series] = rows();
    for (int k = 0; k < result.length; ++k) first_columns_.push_back(result.first + k * result.width);
  }
  if (rows() > 1)
    selection.weights = weights_ = trace.add_input(detail::make_hidden_input("weights", {}, rows(), false));
  selection.is_param.resize(trace.inputs.size());
  trace.graph = passes::select_results(trace.graph, selection);
  return {std::move(trace), options_, spec_.along};
}

std::vector<int> Part::moving_inputs() const {
  const ir::Graph& g = model().graph;
  const ir::Flags differentiated = passes::find_differentiated(g);
  std::vector<int> inputs;
  for (ir::Id id = 0; id < g.size(); ++id) {
    if (differentiated[id] && passes::is_parameter(g, id)) inputs.push_back(g[id].input());
  }
  return inputs;
}

bool Part::is_better_forward() const {
  constexpr int tangents_in_a_pass = 3;  // as many take about as long as another pass backward
  const ir::Graph& g = model().graph;
  if (weights_ == none || spec_.is_summed || !spec_.along.empty() || !g.symbols->controls.empty() ||
      model().has_boundary_terms)
    return false;
  std::int64_t tangents = 0;
  for (const int input : moving_inputs()) tangents += g.symbols->inputs[input].length;
  const std::int64_t operations = tangents * std::ranges::count(ir::find_live(g), 1);
  return tangents < std::int64_t{tangents_in_a_pass} * rows() && operations < ir::limits::gpu_operations / 2;
}

void Part::compile() {
  if (is_better_forward()) {
    traced_.model.forward_inputs = moving_inputs();
    traced_.model.forward_weights = weights_;
  }
  engines_ = blamed([&] { return std::make_shared<detail::Engines>(traced_, options_); });
}

Pass Part::pass(int number, const Snapshots& inputs, std::uint64_t samples, int least_columns) const {
  detail::Engine& engine = engines_->for_run({samples});
  Pass pass{&engine, engine.partition({samples}, ~std::uint64_t{0}, least_columns)};
  pass.inputs = engine.read_inputs(pass.partition);
  std::ranges::copy(inputs, pass.inputs.begin());
  if (passes() == 1) return pass;
  std::vector<double> weights(rows());
  weights[number] = 1;
  pass.inputs[weights_] = snapshot_of(std::move(weights));
  return pass;
}

engine::Reporter::Measured Part::run(const Pass& pass, const RunOptions& options) const {
  return blamed([&] {
    pass.engine->start(pass.partition, pass.inputs, options);
    pass.engine->run_share(pass.partition.share(0, 1), options);
    return pass.engine->measure(options.seed);
  });
}

void Part::for_each_entry(int pass_number, const std::function<void(const Entry&)>& visit) const {
  const auto length_of = [&](std::size_t input) { return traced_.inputs[input]->size; };
  if (model().forward_weights == none) {
    visit({pass_number});
    for (const auto& [input, first] : engines_->main().reporter().first_components()) {
      for (int k = 0; k < length_of(input); ++k) visit({pass_number, static_cast<int>(input), k, first + k});
    }
    return;
  }
  int column = 0;
  const auto visit_rows = [&](int input, int element) {
    for (int row = 0; row < rows(); ++row) visit({row, input, element, column + 1 + row});
    column += 1 + rows();
  };
  visit_rows(none, 0);
  for (const int input : model().forward_inputs) {
    for (int k = 0; k < length_of(input); ++k) visit_rows(input, k);
  }
}

std::string Part::name() const {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> names;
  for (const Result& result : spec_.results) {
    if (std::ranges::count(names, result.name) == 0) names.push_back(result.name);
  }
  std::string text = names[0];
  for (std::size_t k = 1; k < std::min(names.size(), most_named); ++k) text += ", " + names[k];
  return names.size() > most_named ? text + " and others" : text;
}

void Part::blame(const Error& error) const {
  const std::string subject = name();
  if (subject.empty()) throw error;
  const bool needs_slope = dynamic_cast<const passes::MovedJump*>(&error) != nullptr;
  throw Error(error.what() + (" This is for " + subject) +
              (needs_slope ? "; an Output that is value_only may have any jump." : "."));
}

}  // namespace montegrad::composite
