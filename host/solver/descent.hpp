#pragma once

#include "host/solver/problem.hpp"

namespace montegrad::solver {

/// Goes downhill on the noise of one sample count at a time, and keeps what it has learnt of the curvature.
class Descent {
 public:
  Descent(const Problem& problem, const SolverOptions& options);

  /// Until the gradient is small beside its own error. Returns why it did not get there, or nothing.
  std::string run(std::uint64_t samples);

  /// Measures the Hessian where it stands, and gives the standard error of each coordinate. It gives nothing unless
  /// this is a strict minimum.
  std::optional<VectorXd> find_errors();

  const Point& here() const { return here_; }
  int steps() const { return steps_; }
  bool was_stopped() const { return was_stopped_; }

 private:
  VectorXd best_step() const;
  bool is_downhill(const Point& next, const VectorXd& step) const;
  void learn(const VectorXd& step, VectorXd change);
  double squared_distance_in_errors() const;
  std::optional<MatrixXd> measure_hessian(const Indices& free) const;

  const Problem& problem_;
  const SolverOptions& options_;
  Point here_;
  std::uint64_t samples_;
  MatrixXd curvature_;  // positive definite
  bool has_learnt_ = false;
  double radius_ = 0.25;
  int steps_ = 0;
  bool was_stopped_ = false;
};

}  // namespace montegrad::solver
