// Optimisation on fixed noise, for a few parameters. docs/outputs.md has the method.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "montegrad/train.hpp"

namespace MONTEGRAD_API montegrad {

struct SolverOptions {
  /// By default every parameter but a critic's. They may have 256 elements in all.
  std::vector<AnyParam> params{};
  /// Samples are added until each parameter's standard error is at most `std_error`, or `relative_error` times its
  /// size. If neither is set, the aim is 0.2%, but only as far as a run of about a tenth of a second reaches.
  double std_error = 0;
  double relative_error = 0;
  std::uint64_t min_samples = std::uint64_t{1} << 12;
  std::uint64_t max_samples = std::uint64_t{1} << 26;
  /// For each sample count.
  int max_iterations = 500;
  std::uint64_t seed = 0;
  int threads = 0;
  /// Called after each step that is taken, numbered from 0, with the estimate there. Return false to stop.
  std::function<bool(int, const Estimate&)> on_step{};
};

/// Where a search ended. It never changes, and is cheap to copy.
class Solution {
 public:
  /// Whether it is a strict local optimum that more samples left where it was, within its errors, and that meets any
  /// target for them. If not, the first warning says why.
  bool converged() const;
  /// The fitted value, and the error that sampling left in it. That is 0 at a bound, and NaN if it is not known.
  Statistic param(const Param<Real>& fitted) const { return param(AnyParam(fitted))[0]; }
  Statistics param(const AnyParam& fitted) const;
  /// The last run, at the fitted values.
  Estimate estimate() const;
  int steps() const;
  /// Its own, and then those of the last run.
  std::vector<std::string> warnings() const;

  /// A table of the parameters, then how it ended and any warnings.
  friend std::ostream& operator<<(std::ostream& out, const Solution& solution) { return solution.print(out); }

 private:
  friend detail::Access;
  explicit Solution(std::shared_ptr<const detail::SolutionState> state) : state_(std::move(state)) {}
  std::ostream& print(std::ostream& out) const;
  detail::Shared<const detail::SolutionState> state_;
};

/// A quasi-Newton search within the parameters' Bounds. It needs no learning rate.
class Solver {
 public:
  explicit Solver(const Program& program, SolverOptions options = {});
  /// For any source of estimates, such as an mpi::Program. It must pass on the RunOptions that it is given.
  explicit Solver(Objective objective, SolverOptions options = {});

  /// They start from the parameters' values, and leave them at the best point found. If they throw, they leave them as
  /// they were.
  Solution minimize() const;
  Solution maximize() const;

 private:
  Objective objective_;
  SolverOptions options_;
};

}  // namespace MONTEGRAD_API montegrad
