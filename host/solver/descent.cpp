// BFGS in a trust region that is a box. A library's line search would not do: where there are scores or boundary terms,
// the gradient is that of the expectation, while the value on fixed noise is a staircase. So a step also counts as
// downhill if the gradients at its ends say so.
//
// At the optimum the gradient g is 0, so an error e in it moves the answer by -H^-1 e, where H is the Hessian.
#include "host/solver/descent.hpp"

#include <fmt/core.h>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace montegrad::solver {
namespace {

using Eigenbasis = Eigen::SelfAdjointEigenSolver<MatrixXd>;

constexpr double finest = 1e-7;  // in the coordinates; float32 resolves no less

/// The parameters' units do not matter to this. The matrix is as measured, since rows that are exactly dependent would
/// not stay so in its symmetric part.
bool is_strictly_positive(const MatrixXd& hessian) {
  if (!hessian.allFinite() || hessian.diagonal().minCoeff() <= 0) return false;
  const VectorXd unit = hessian.diagonal().cwiseSqrt().cwiseInverse();
  const MatrixXd scaled = unit.asDiagonal() * hessian * unit.asDiagonal();
  return Eigenbasis(scaled + scaled.transpose()).eigenvalues()[0] > 0 &&
         Eigenbasis(scaled * scaled.transpose()).eigenvalues()[0] > 1e-13;
}

}  // namespace

Descent::Descent(const Problem& problem, const SolverOptions& options)
    : problem_(problem), options_(options), here_(problem.start()), samples_(options.min_samples) {
  const double slope = here_.gradient.lpNorm<Eigen::Infinity>();
  curvature_ = MatrixXd::Identity(here_.x.size(), here_.x.size()) * (slope > 0 ? slope / radius_ : 1);
}

std::string Descent::run(std::uint64_t samples) {
  if (std::exchange(samples_, samples) != samples) here_ = problem_.at(here_.x, samples);
  radius_ = std::max(radius_, 0.05);
  std::string failure;
  for (int iteration = 0; iteration < options_.max_iterations; ++iteration) {
    const double distance = squared_distance_in_errors();
    if (distance <= 0.01) return "";
    const VectorXd step = best_step();
    const double length = step.lpNorm<Eigen::Infinity>();
    if (!(length > 0.1 * finest)) {
      const bool is_at_the_bottom = radius_ > finest || distance <= static_cast<double>(step.size());
      return is_at_the_bottom ? ""
                              : fmt::format("no step lowers the objective, though its gradient is not 0. {}",
                                            failure.empty() ? "It may have a kink there." : "One failed: " + failure);
    }
    std::optional<Point> next = problem_.try_at(here_.x + step, samples, failure);
    const bool is_taken = next && is_downhill(*next, step);
    if (next && (is_taken || has_learnt_)) learn(step, next->gradient - here_.gradient);
    radius_ = is_taken ? std::max(radius_, 2 * length) : length / 4;
    if (!is_taken) continue;
    here_ = std::move(*next);
    was_stopped_ = options_.on_step && !options_.on_step(steps_, here_.estimate);
    ++steps_;
    if (was_stopped_) return "on_step stopped it.";
  }
  return fmt::format(
      "it was still moving after {} iterations. The objective may have no optimum: give the parameters "
      "Bounds, or raise max_iterations.",
      options_.max_iterations);
}

/// Towards the quadratic's minimum, holding each coordinate where it meets the box.
VectorXd Descent::best_step() const {
  const VectorXd low = -problem_.room_below(here_.x).cwiseMin(radius_),
                 high = problem_.room_above(here_.x).cwiseMin(radius_);
  VectorXd step = VectorXd::Zero(here_.x.size());
  for (Indices free = problem_.free_at(here_); !free.empty();) {
    const VectorXd slope = here_.gradient + curvature_ * step;
    const VectorXd onward = -MatrixXd(curvature_(free, free)).ldlt().solve(VectorXd(slope(free)));
    double part = 1;
    auto blocked = free.end();
    for (Eigen::Index k = 0; k < onward.size(); ++k) {
      const double room = (onward[k] < 0 ? low : high)[free[k]] - step[free[k]];
      if (std::abs(onward[k]) * part <= std::abs(room)) continue;
      part = std::abs(room / onward[k]);
      blocked = free.begin() + k;
    }
    step(free) += part * onward;
    if (blocked == free.end()) break;
    free.erase(blocked);
  }
  return step;
}

bool Descent::is_downhill(const Point& next, const VectorXd& step) const {
  const double enough = 1e-4 * here_.gradient.dot(step), rise = next.value - here_.value;
  const double by_slopes = (here_.gradient + next.gradient).dot(step) / 2;
  const double noise = 4 * here_.estimate.value().std_error + 1e-12 * std::abs(here_.value);
  // Within the value's noise, the gradients are the better witness.
  return std::abs(rise) <= noise ? by_slopes <= enough : rise < 0;
}

/// With Powell's damping, which keeps it positive definite.
void Descent::learn(const VectorXd& step, VectorXd change) {
  if (change.dot(step) > 0 && !std::exchange(has_learnt_, true))
    curvature_ = MatrixXd::Identity(step.size(), step.size()) * (change.dot(step) / step.squaredNorm());
  const VectorXd expected = curvature_ * step;
  const double along = expected.dot(step), found = change.dot(step);
  if (found < 0.2 * along) change = expected + (change - expected) * (0.8 * along / (along - found));
  const MatrixXd updated =
      curvature_ + change * change.transpose() / change.dot(step) - expected * expected.transpose() / along;
  if (updated.allFinite()) curvature_ = updated;
}

double Descent::squared_distance_in_errors() const {
  const Indices free = problem_.free_at(here_);
  const VectorXd gradient = here_.gradient(free);
  if (gradient.isZero(0)) return 0;
  const MatrixXd scatter = here_.scatter(free, Eigen::all), resolution = 10 * finest * curvature_(free, free);
  MatrixXd covariance = scatter * scatter.transpose();
  if (2 * scatter.rows() > scatter.cols())
    covariance = MatrixXd(covariance.diagonal().asDiagonal());  // too few batches
  covariance.diagonal() *= 1 + 1e-10;
  return gradient.dot((covariance + resolution * resolution).ldlt().solve(gradient));
}

/// By central differences of the gradient along the axes of the curvature so far. A step of twice the error takes
/// enough samples across a kink, and is short beside the bend of a valley.
std::optional<MatrixXd> Descent::measure_hessian(const Indices& free) const {
  const Eigenbasis basis(curvature_(free, free));
  const VectorXd room = problem_.room_below(here_.x).cwiseMin(problem_.room_above(here_.x))(free);
  const MatrixXd scatter = here_.scatter(free, Eigen::all);
  MatrixXd changes(free.size(), free.size());
  for (Eigen::Index k = 0; k < changes.cols(); ++k) {
    const VectorXd axis = basis.eigenvectors().col(k);
    const double error = (axis.transpose() * scatter).norm() / std::abs(basis.eigenvalues()[k]);
    const double size = std::max(axis.cwiseAbs().dot(here_.x(free).cwiseAbs()), 0.1);
    const double length = std::min(std::clamp(2 * error, 1e-3 * size, 0.05 * size),
                                   (room.array() / (axis.array().abs() + 1e-300)).minCoeff());
    VectorXd step = VectorXd::Zero(here_.x.size());
    step(free) = length * axis;
    std::string failure;
    const std::optional<Point> up = problem_.try_at(here_.x + step, samples_, failure);
    const std::optional<Point> down = problem_.try_at(here_.x - step, samples_, failure);
    if (!up || !down) return std::nullopt;
    changes.col(k) = (up->gradient - down->gradient)(free) / (2 * length);
  }
  return changes * basis.eigenvectors().transpose();
}

std::optional<VectorXd> Descent::find_errors() {
  const Indices free = problem_.free_at(here_);
  VectorXd errors = VectorXd::Zero(here_.x.size());
  if (free.empty()) return errors;
  const std::optional<MatrixXd> measured = measure_hessian(free);
  if (!measured || !is_strictly_positive(*measured)) return std::nullopt;
  const MatrixXd hessian = (*measured + measured->transpose()) / 2;
  curvature_ = MatrixXd(curvature_.diagonal().asDiagonal());
  curvature_(free, free) = hessian;
  has_learnt_ = true;
  const auto inverse = hessian.ldlt();
  const VectorXd sampling = inverse.solve(MatrixXd(here_.scatter(free, Eigen::all))).rowwise().norm();
  const VectorXd rest_of_the_way = inverse.solve(VectorXd(here_.gradient(free)));
  errors(free) = (sampling.cwiseAbs2() + rest_of_the_way.cwiseAbs2()).cwiseSqrt();
  return errors;
}

}  // namespace montegrad::solver
