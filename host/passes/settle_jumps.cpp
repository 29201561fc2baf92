#include "host/passes/settle_jumps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/ir/rewriter.hpp"

namespace montegrad::passes {
namespace {

WithTerms with_terms(const Graph& trace, Estimator estimator, const BaselineSpec& baseline) {
  // Each term that a jump cannot change is one less to replay. A guess at the costs needs them whole, though.
  const bool has_guess = baseline.kind == BaselineSpec::Kind::constant ||
                         std::ranges::any_of(trace.symbols->draws, &ir::DrawInfo::has_critic);
  const Graph graph = has_guess ? ir::Rewriter(trace).run() : split_costs(trace);
  WithTerms tried;
  try {
    try_terms(graph, estimator, {}, tried);
  } catch (const MovedJump&) {
    if (!tried.met_a_risk) throw;
    try_terms(graph, estimator, {.allows_risks = true}, tried);
  }
  return tried;
}

std::string advice_on(const Graph& trace, Estimator estimator, const BaselineSpec& baseline) {
  const WithTerms made = with_terms(trace, estimator, baseline);
  if (made.plan.with_terms.empty()) {
    if (made.plan.scored.empty()) return "";
    const auto& [node, jump] = *made.plan.scored.begin();
    return fmt::format("Jumps::boundary would not help: {} can have no term, since {}.", jump,
                       made.plan.unsolved.at(node));
  }
  constexpr double long_path = 8;
  return fmt::format(
      "Jumps::boundary would give the jumps boundary terms in place of scores. {} compare() measures both.",
      made.terms.normals_on_line >= long_path
          ? fmt::format("They would span {} normals, so they are likely to vary far less.", made.terms.normals_on_line)
          : "That tends to help with volatilities, correlations and long paths.");
}

}  // namespace

void try_terms(const Graph& graph, Estimator estimator, const TermRules& rules, WithTerms& tried) {
  tried.plan = {.adds_terms = true};
  while (!tried.terms.graph) {
    tried.chosen = choose_estimators(graph, estimator, tried.draws, tried.plan);
    std::vector<Id> jumps;
    jumps.reserve(tried.plan.with_terms.size());
    for (const auto& [node, description] : tried.plan.with_terms) jumps.push_back(node);
    tried.terms = jumps.empty() ? BoundaryTerms{std::make_unique<Graph>(tried.chosen)}
                                : add_boundary_terms(tried.chosen, jumps, rules);
    tried.met_a_risk |= tried.terms.refused_a_risk;
    if (!tried.terms.graph && tried.terms.unsolved.empty()) throw std::logic_error("montegrad lost a jump");
    tried.plan.unsolved.merge(tried.terms.unsolved);
  }
}

std::vector<std::string> notes_on(const WithTerms& made) {
  std::vector<std::string> notes;
  const auto note = [&](std::string text) {
    text[0] = 'A';
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
  };
  for (const auto& [node, jump] : made.plan.with_terms)
    note(fmt::format("{} has a boundary term, {}.", jump, made.terms.methods.at(node)));
  for (const auto& [node, jump] : made.plan.scored)
    note(fmt::format("{} is left to the score function, since {}.", jump, made.plan.unsolved.at(node)));
  return notes;
}

/// A term may have no variance left to hide that each step of a path rounds its drift the same way.
double roundings_of(const WithTerms& made) {
  return made.plan.with_terms.empty() ? 1 : 16 * std::clamp(made.terms.steps_on_line, 1.0, 1024.0);
}

void settle_jumps(const Graph& trace, Estimator estimator, Jumps jumps, PreparedGraph& model, const Watcher& watch) {
  const auto is_outside = [](const Node& node) { return node.op == Op::read || node.op == Op::write; };
  const bool can_replay = std::ranges::none_of(trace.nodes, is_outside);
  const auto finish_choice = [&](const Graph& chosen) {
    if (watch) watch("choose_estimators", chosen);
    model.critic_inputs = find_critic_inputs(chosen);
    check_path_derivatives(chosen);
  };
  if (jumps == Jumps::automatic || !can_replay) {
    try {
      JumpPlan plan;
      model.graph = choose_estimators(trace, estimator, model.draws, plan);
      if (plan.scores_for_a_jump && can_replay) {
        model.advice = [kept = std::make_shared<const Graph>(trace), estimator, baseline = model.baseline] {
          return advice_on(*kept, estimator, baseline);
        };
      }
      return finish_choice(model.graph);
    } catch (const MovedJump&) {
      if (!can_replay) throw;
    }
  }
  WithTerms made = with_terms(trace, estimator, model.baseline);
  Graph as_written = trace;
  as_written.symbols = made.chosen.symbols;
  finish_choice(as_written);
  model.notes = notes_on(made);
  model.draws = std::move(made.draws);
  model.has_boundary_terms = !made.plan.with_terms.empty();
  model.gradient_roundings = roundings_of(made);
  model.graph = std::move(*made.terms.graph);
  if (watch) watch("add_boundary_terms", model.graph);
}

}  // namespace montegrad::passes
