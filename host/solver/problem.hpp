#pragma once

#include <Eigen/Core>
#include <optional>

#include "host/statistics/estimate_state.hpp"
#include "montegrad/solver.hpp"

namespace montegrad::solver {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Indices = std::vector<Eigen::Index>;

/// One run, for a search that goes downhill. Its coordinates are the parameters over their scales.
struct Point {
  VectorXd x;
  double value = 0;
  VectorXd gradient;
  /// A column for each batch. Its product with its own transpose is the covariance of the gradient's errors.
  MatrixXd scatter;
  Estimate estimate;
};

/// An objective as a function of one vector.
class Problem {
 public:
  /// Makes the first run. `sign` is -1 to maximise.
  Problem(const Objective& objective, const SolverOptions& options, double sign);

  const Point& start() const { return *start_; }
  /// Leaves the parameters at x.
  Point at(const VectorXd& x, std::uint64_t samples) const;
  /// The same, but nothing where the model fails.
  std::optional<Point> try_at(const VectorXd& x, std::uint64_t samples, std::string& failure) const;
  void move_to(const VectorXd& x) const;
  void restore() const;

  /// How far one step may go down and up: most of the way to each bound.
  VectorXd room_below(const VectorXd& x) const;
  VectorXd room_above(const VectorXd& x) const;
  /// The coordinates that the slope does not press against a bound.
  Indices free_at(const Point& point) const;

  /// Each with its first coordinate.
  const std::vector<detail::ResultLayout::Parameter>& parameters() const { return parameters_; }
  const VectorXd& scale() const { return scale_; }
  std::string name_of(Eigen::Index coordinate) const;

 private:
  Estimate run(std::uint64_t samples) const;
  Point point_of(const VectorXd& x, const Estimate& estimate) const;

  const Objective& objective_;
  const SolverOptions& options_;
  double sign_;
  std::vector<detail::ResultLayout::Parameter> parameters_;
  std::vector<detail::InputState::Snapshot> first_values_;
  VectorXd scale_, low_, high_;
  std::unique_ptr<Point> start_;
};

}  // namespace montegrad::solver
