// A control variate c has a known mean of 0, so y - beta . c has the mean of y. Its variance is least at the regression
// coefficients
//
//   beta = Cov(c, c)^-1 Cov(c, y).
//
// Fitted on the same samples, beta would bias the result by O(1 / n). So each batch takes the beta of all the others.
#include "host/statistics/controls.hpp"

#include <fmt/core.h>

#include <Eigen/LU>
#include <cmath>

namespace montegrad::statistics {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A control that adds nothing to the others gets a coefficient of 0. It expects variances of about 1.
MatrixXd solve(const MatrixXd& covariance, const MatrixXd& right) {
  constexpr double negligible = 1e-9;
  Eigen::FullPivLU<MatrixXd> lu(covariance);
  if (lu.maxPivot() <= negligible) return MatrixXd::Zero(right.rows(), right.cols());
  return lu.setThreshold(negligible / lu.maxPivot()).solve(right);
}

/// `columns` are those of the controls, then the objective's, and `centre` their means.
void adjust(BatchMeans& means, const std::vector<int>& columns, const std::vector<double>& centre) {
  const int controls = static_cast<int>(columns.size()) - 1;
  MatrixXd x(controls, means.batches());
  VectorXd y(means.batches()), w(means.batches());
  for (int b = 0; b < means.batches(); ++b) {
    for (int k = 0; k < controls; ++k) x(k, b) = means.at(b, columns[k]) - centre[k];
    y[b] = means.at(b, columns.back()) - centre.back();
    w[b] = means.weight(b);
  }
  const VectorXd scale = (x.cwiseAbs2() * w).cwiseSqrt().cwiseInverse();
  x = scale.asDiagonal() * x;
  const MatrixXd covariance = x * w.asDiagonal() * x.transpose();
  const MatrixXd influence = solve(covariance, x);
  const VectorXd fit = influence * w.cwiseProduct(y);

  VectorXd others(controls);
  for (int b = 0; b < means.batches(); ++b) {
    // This weight removes the batch exactly, from the centring too. Sherman and Morrison's formula then updates the
    // fit, unless this batch is all that some control has.
    const double removed = w[b] / (1 - w[b]);
    const double left = 1 - removed * x.col(b).dot(influence.col(b));
    if (left > 1e-4) {
      others = fit - influence.col(b) * (removed * (y[b] - x.col(b).dot(fit)) / left);
    } else {
      others = solve(covariance - removed * x.col(b) * x.col(b).transpose(),
                     x * w.cwiseProduct(y) - removed * y[b] * x.col(b));
    }
    for (int k = 0; k < controls; ++k) means.at(b, columns.back()) -= others[k] * scale[k] * means.at(b, columns[k]);
  }
}

}  // namespace

std::vector<std::string> subtract_controls(BatchMeans& means, int components, const std::vector<Place>& controls) {
  const int count = static_cast<int>(controls.size());
  constexpr int spare_batches = 7;  // with fewer, the coefficients' own noise has no finite variance to speak of
  if (means.batches() < count + spare_batches) {
    return {fmt::format("The control variates were not used: {} samples are too few to fit them. Use more.",
                        means.run.samples)};
  }
  const std::vector<Statistic> raw = summarise(means, 0, (count + 1) * components).statistics;
  std::vector<std::string> warnings(count);
  for (int k = 0; k < components; ++k) {
    std::vector<int> columns;
    for (int c = 0; c < count; ++c) {
      const Statistic& control = raw[(c + 1) * components + k];
      const bool agrees = std::abs(control.mean) <= 5 * (1 + 8 / control.degrees_of_freedom) * control.std_error;
      if (agrees && control.std_error > 0) columns.push_back((c + 1) * components + k);
      const bool is_only_rounding = std::abs(control.mean) < 1e-5 * (std::abs(raw[k].mean) + raw[k].std_error);
      if (agrees || is_only_rounding || !warnings[c].empty()) continue;
      warnings[c] = fmt::format(
          "{}: the control variate's {} differs from the stated one by {:.3g} +- {:.2g}, so it was "
          "not used there. Check the formula for its mean.",
          controls[c].text(), k == 0 ? "mean" : "mean gradient", control.mean, control.std_error);
    }
    if (columns.empty()) continue;
    columns.push_back(k);
    std::vector<double> centre;
    centre.reserve(columns.size());
    for (const int column : columns) centre.push_back(raw[column].mean);
    adjust(means, columns, centre);
  }
  std::erase(warnings, "");
  return warnings;
}

}  // namespace montegrad::statistics
