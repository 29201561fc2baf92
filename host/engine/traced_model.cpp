#include "host/engine/traced_model.hpp"

#include <algorithm>

#include "host/passes/estimators/estimators.hpp"
#include "host/passes/results/results.hpp"

namespace montegrad::detail {
namespace {

passes::BaselineSpec::Kind kind_of(const Baseline& baseline) {
  using Kind = passes::BaselineSpec::Kind;
  const auto kind = Access::kind(baseline);
  using Public = decltype(kind);
  return kind == Public::none             ? Kind::none
         : kind == Public::constant       ? Kind::constant
         : kind == Public::moving_average ? Kind::moving_average
                                          : Kind::leave_one_out;
}

bool has_weights(const ir::Graph& trace) {
  return std::ranges::count(trace.nodes, ir::Op::log_weight, &ir::Node::op) > 0;
}

trace::Trace record_one_pass(const std::function<void()>& model, const CompileOptions& options) {
  trace::Trace trace = trace::record(model, options);
  if (!needs_passes(trace, options) && !has_weights(trace.graph)) return trace;
  throw Error(
      "Outputs, across, second derivatives or importance sampling were used with an outside cost, or in simulate; they "
      "work only under compile. Write the cost in the model.");
}

ir::Graph without_parameters(const ir::Graph& trace) {
  return passes::select_results(trace, {.effects = ir::Flags(trace.size(), 1),
                                        .keeps_controls = true,
                                        .is_param = ir::Flags(trace.symbols->inputs.size()),
                                        .precision = trace.symbols->precision});
}

}  // namespace

bool needs_passes(const trace::Trace& trace, const CompileOptions& options) {
  return !trace.series.empty() || trace::is_second_order(options) || options.shift_normals;
}

TracedModel::TracedModel(const std::function<void()>& traced, const CompileOptions& options, bool padding_is_real)
    : TracedModel(record_one_pass(traced, options), options, {}, padding_is_real) {}

TracedModel::TracedModel(trace::Trace trace, const CompileOptions& options, const passes::Step& along,
                         bool padding_is_real)
    : inputs(std::move(trace.inputs)), value_only(options.value_only), is_weighted(has_weights(trace.graph)) {
  if (options.estimator == Estimator::enumerate) {
    throw Error(
        "The estimator in the compile options is enumerate; it must be automatic, pathwise or score. Pass "
        "Estimator::enumerate to each sample that is to be enumerated.");
  }
  ir::Graph graph = passes::weigh_costs(value_only ? without_parameters(trace.graph) : std::move(trace.graph));
  graph = passes::choose_groups(std::move(graph), options.estimator, !along.empty());
  const passes::BaselineSpec baseline{kind_of(options.baseline), Access::constant(options.baseline), options.sampling,
                                      padding_is_real};
  model = along.empty() ? passes::prepare(graph, options.estimator, options.jumps, baseline)
                        : passes::prepare_along(graph, along, options.estimator, baseline);
}

}  // namespace montegrad::detail
