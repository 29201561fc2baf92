#include "montegrad/solver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "host/common/access.hpp"
#include "host/solver/descent.hpp"
#include "host/solver/solution_state.hpp"

namespace montegrad {

namespace solver {
namespace {

void validate(const SolverOptions& options) {
  if (!(options.std_error >= 0 && options.relative_error >= 0)) {
    throw Error(
        fmt::format("A Solver's std_error is {} and its relative_error {}; neither may be negative. Leave them 0 to "
                    "let it choose.",
                    options.std_error, options.relative_error));
  }
  constexpr std::uint64_t least = 64;
  if (options.min_samples < least || options.min_samples > options.max_samples) {
    throw Error(fmt::format("A Solver's min_samples is {}; it must be from {} to max_samples, which is {}. Change one.",
                            options.min_samples, least, options.max_samples));
  }
  if (options.max_iterations < 1)
    throw Error(fmt::format("A Solver's max_iterations is {}; it must be positive. Try 500.", options.max_iterations));
}

/// Solves on ever more samples. Each count begins with the samples of the last, and so starts near its answer.
class Search {
 public:
  Search(const Problem& problem, const SolverOptions& options)
      : problem_(problem),
        options_(options),
        descent_(problem, options),
        has_target_(options.std_error + options.relative_error > 0) {}

  Solution run() {
    constexpr double work_in_a_run = 4e9, most_growth = 16;
    const Estimate first = descent_.here().estimate;
    const double affordable = std::max(work_in_a_run / detail::Access::state(first)->layout->work,
                                       4.0 * static_cast<double>(options_.min_samples));
    for (std::uint64_t samples = options_.min_samples;;) {
      const VectorXd before = descent_.here().x;
      const std::optional<VectorXd> errors_before = std::exchange(errors_, std::nullopt);
      std::string trouble = descent_.run(samples);
      if (descent_.was_stopped() || (!trouble.empty() && samples > options_.min_samples)) return finish(trouble);
      if (trouble.empty()) errors_ = descent_.find_errors();
      if (trouble.empty() && !errors_) {
        trouble =
            "the objective is flat or falls away in some direction there, or fails close by, so the parameters "
            "have no errors. The objective may not fix them all: fit fewer, or start elsewhere.";
      }
      const bool is_only_count = options_.min_samples == options_.max_samples;
      if (errors_ && !is_only_count) trouble = why_unsteady(before, errors_before, *errors_);

      const double spare = affordable / static_cast<double>(samples);
      const auto [excess, worst] =
          errors_ ? excess_over_target(*errors_) : std::pair<double, Eigen::Index>(most_growth, 0);
      const bool is_last = samples == options_.max_samples;
      if (trouble.empty() && (excess <= 1 || (!has_target_ && (spare < 2 || is_last)))) return finish("");
      if (trouble.empty() && is_last) {
        trouble = fmt::format("the error of {} is {:.2g} times its target at max_samples, {}. Raise one.",
                              problem_.name_of(worst), excess, samples);
      }
      // A search that is in trouble gets a little more than it can afford.
      if (is_last || (!trouble.empty() && spare < 0.25 && !(has_target_ && errors_))) return finish(trouble);
      double growth = std::clamp(std::exp2(std::ceil(std::log2(1.2 * excess * excess))), 2.0, most_growth);
      if (!has_target_) growth = std::min(growth, std::max(std::exp2(std::floor(std::log2(spare))), 2.0));
      const auto factor = static_cast<std::uint64_t>(growth);
      samples = samples > options_.max_samples / factor ? options_.max_samples : samples * factor;
    }
  }

 private:
  std::string why_unsteady(const VectorXd& before, const std::optional<VectorXd>& errors_before,
                           const VectorXd& errors) const {
    if (!errors_before) return "only the last sample count gave an answer, so it may not be steady. Raise max_samples.";
    const VectorXd allowed = 5 * errors_before->cwiseMax(errors).array() + 1e-5;
    Eigen::Index worst = 0;
    if ((descent_.here().x - before).cwiseAbs().cwiseQuotient(allowed).maxCoeff(&worst) <= 1) return "";
    return fmt::format("more samples moved {} by far more than its error. Raise min_samples and max_samples.",
                       problem_.name_of(worst));
  }

  /// The largest ratio of an error to its target, and whose it is.
  std::pair<double, Eigen::Index> excess_over_target(const VectorXd& errors) const {
    // A parameter whose optimum is near 0 is measured against a tenth of where it started.
    const VectorXd size = descent_.here().x.cwiseAbs().cwiseMax(has_target_ ? 1e-300 : 0.1);
    const VectorXd target = ((has_target_ ? options_.relative_error : 2e-3) * size)
                                .cwiseMax(options_.std_error * problem_.scale().cwiseInverse());
    Eigen::Index worst = 0;
    const double excess = errors.cwiseQuotient(target).maxCoeff(&worst);
    return {excess, worst};
  }

  Solution finish(const std::string& trouble) const {
    const Point& here = descent_.here();
    problem_.move_to(here.x);
    detail::SolutionState state{here.estimate, problem_.parameters(), {}, {}, descent_.steps(), trouble.empty()};
    if (!trouble.empty()) state.warnings.push_back("The search did not converge: " + trouble);
    const Indices free = problem_.free_at(here);
    for (Eigen::Index i = 0; i < here.x.size(); ++i) {
      const double scale = problem_.scale()[i];
      state.fitted.push_back(
          {here.x[i] * scale, errors_ ? (*errors_)[i] * scale : NAN, static_cast<double>(here.scatter.cols() - 1)});
      if (std::ranges::count(free, i) > 0) continue;
      state.warnings.push_back(fmt::format(
          "{} ended at its bound, so it has no error, and the others' take it as fixed.", problem_.name_of(i)));
    }
    for (std::string& warning : here.estimate.warnings()) state.warnings.push_back(std::move(warning));
    return detail::Access::make<Solution>(std::make_shared<const detail::SolutionState>(std::move(state)));
  }

  const Problem& problem_;
  const SolverOptions& options_;
  Descent descent_;
  bool has_target_;
  std::optional<VectorXd> errors_;
};

/// It takes copies, since a callback may replace or destroy the Solver.
Solution solve(const std::pair<Objective, SolverOptions>& given, double sign) {
  const Problem problem(given.first, given.second, sign);
  try {
    return Search(problem, given.second).run();
  } catch (...) {
    problem.restore();
    throw;
  }
}

}  // namespace
}  // namespace solver

Solver::Solver(const Program& program, SolverOptions options)
    : Solver([program](const RunOptions& run) { return program.estimate(run); }, std::move(options)) {}

Solver::Solver(Objective objective, SolverOptions options)
    : objective_(std::move(objective)), options_(std::move(options)) {
  if (!objective_) throw Error("A Solver was given an empty objective. Pass a Program, or a function that runs one.");
  solver::validate(options_);
}

Solution Solver::minimize() const { return solver::solve({objective_, options_}, 1); }
Solution Solver::maximize() const { return solver::solve({objective_, options_}, -1); }

bool Solution::converged() const { return state_->converged; }
Estimate Solution::estimate() const { return state_->estimate; }
int Solution::steps() const { return state_->steps; }
std::vector<std::string> Solution::warnings() const { return state_->warnings; }

Statistics Solution::param(const AnyParam& fitted) const {
  const auto& wanted = detail::Access::state(fitted);
  const auto found = std::ranges::find(state_->parameters, wanted, &detail::ResultLayout::Parameter::state);
  if (found == state_->parameters.end()) {
    throw Error(fmt::format("{}: parameter {} is not one that this Solver fitted. Name it in SolverOptions::params.",
                            wanted->place.text(), wanted->name));
  }
  return detail::Access::make<Statistics>(std::shared_ptr<const Statistic>(state_, &state_->fitted[found->first]),
                                          static_cast<std::size_t>(wanted->size));
}

std::ostream& Solution::print(std::ostream& out) const {
  std::vector<std::string> names;
  std::size_t width = 0;
  for (const auto& [param, first, is_critic] : state_->parameters) {
    for (int k = 0; k < param->size; ++k) width = std::max(width, names.emplace_back(param->element_name(k)).size());
  }
  out << fmt::format("{:{}} {:>13} {:>11}\n", "", width, "fitted", "std error");
  for (std::size_t k = 0; k < names.size(); ++k)
    out << fmt::format("{:{}} {:>13.6g} {:>11.2g}\n", names[k], width, state_->fitted[k].mean,
                       state_->fitted[k].std_error);
  out << fmt::format("{} after {} steps, with {} samples\n", converged() ? "converged" : "not converged", steps(),
                     state_->estimate.samples());
  for (const std::string& warning : state_->warnings) out << "warning: " << warning << '\n';
  return out;
}

}  // namespace montegrad
