// In the guide's own units its precision is I. By Stein's lemma, the gradient of the ELBO in the scale is then I less
// the mean of the posterior's precision. Freezing the density makes it exactly 0 in every sample at a perfect fit.
#include "host/vi/spread.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "host/common/access.hpp"
#include "host/distributions/arguments.hpp"
#include "host/programs/seeds.hpp"

namespace montegrad::vi {
namespace {

using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

std::vector<double> by_rows(const Rows& m) { return {m.data(), m.data() + m.size()}; }
std::vector<double> zeros(Eigen::Index size) { return std::vector<double>(size); }

Rows slope_in(const Slopes& slopes, const AnyParam& param, Eigen::Index rows) {
  return Eigen::Map<const Rows>(slopes.at(detail::Access::state(param).get()).data(), rows, param.size() / rows);
}

Real normal_log_density(Real squares, Real log_volume, Eigen::Index size) {
  return -0.5 * squares - (log_volume + static_cast<double>(size) * distributions::half_log_two_pi);
}

/// The covariance is S (I + A A') S, for a diagonal S.
class DiagonalSpread : public Spread {
 public:
  DiagonalSpread(int size, int rank, Place place)
      : rank_(rank),
        stretch_("the guide's scale", zeros(size), {}, place),
        turn_("the guide's directions", size, std::max(rank, 1), zeros(Eigen::Index{size} * std::max(rank, 1)), {},
              place),
        scales_in_("the guide's scale", zeros(size), place),
        directions_in_("the guide's directions", size, turn_.cols(), zeros(turn_.size()), place),
        whitener_in_("the guide's whitener", turn_.cols(), size, zeros(turn_.size()), place),
        log_volume_in_("the guide's volume", 0.0, place) {}

  Drawn draw() const override {
    const int size = stretch_.size();
    Vector x = standard_normal(size) * (1 + Vector(stretch_));
    if (rank_ > 0)
      x = x +
          matvec({size, rank_, Matrix(directions_in_).elements() + Matrix(turn_).elements()}, standard_normal(rank_));
    const Real explained = rank_ > 0 ? sum(square(matvec(whitener_in_, x))) : Real(0);
    return {scales_in_ * x, normal_log_density(sum(square(x)) - explained, log_volume_in_, size)};
  }

  void start(const Column& deviations) override {
    scales_ = deviations;
    const Column small = scattered(scales_.size() * rank_, 0) / std::sqrt(scales_.size());  // 0 is a saddle
    directions_ = Eigen::Map<const Rows>(small.data(), scales_.size(), rank_);
    publish();
  }

  void improve(const Slopes& slopes, double rate, const Preconditioner& precondition) override {
    const Rows turns = rank_ > 0 ? slope_in(slopes, turn_, scales_.size()) : Rows();
    for (int k = 0; k < rank_; ++k) {
      const Column step = precondition(turns.col(k).cwiseQuotient(scales_)).cwiseQuotient(scales_);
      directions_.col(k) += rate / 2 * step / std::max(1.0, step.norm() / (directions_.col(k).norm() + 0.1));
    }
    const Rows stretches = slope_in(slopes, stretch_, scales_.size());
    for (Eigen::Index i = 0; i < scales_.size(); ++i) {
      const double slope = stretches(i, 0), size = std::abs(slope);
      const double factor = std::exp(rate / 2 * (size < 1 ? slope : std::copysign(1 + std::log(size), slope)));
      scales_[i] *= factor;
      directions_.row(i) /= factor;
    }
    publish();
  }

  Column deviations() const override {
    return scales_.array() * (1 + directions_.rowwise().squaredNorm().array()).sqrt();
  }

  Column times_covariance(const Column& x) const override {
    const Column scaled = scales_.cwiseProduct(x);
    return scales_.cwiseProduct(scaled + directions_ * (directions_.transpose() * scaled));
  }

 private:
  void publish() {
    double log_volume = scales_.array().log().sum();
    if (rank_ > 0) {
      const Eigen::LLT<Rows> inner(Rows::Identity(rank_, rank_) + directions_.transpose() * directions_);
      log_volume += inner.matrixLLT().diagonal().array().log().sum();
      directions_in_.set(by_rows(directions_));
      whitener_in_.set(by_rows(inner.matrixL().solve(Rows(directions_.transpose()))));
    }
    scales_in_.set(as_vector(scales_));
    log_volume_in_.set(log_volume);
  }

  int rank_;
  Column scales_;
  Rows directions_;
  Param<Vector> stretch_;
  Param<Matrix> turn_;
  Data<Vector> scales_in_;
  Data<Matrix> directions_in_, whitener_in_;  // the inverse of I + A A' is I - W' W
  Data<Real> log_volume_in_;
};

/// The covariance is F F', where F need not be triangular.
class DenseSpread : public Spread {
 public:
  DenseSpread(int size, Place place)
      : stretch_("the guide's scale", size, size, zeros(Eigen::Index{size} * size), {}, place),
        factor_in_("the guide's scale", size, size, zeros(Eigen::Index{size} * size), place),
        log_volume_in_("the guide's volume", 0.0, place) {}

  Drawn draw() const override {
    const Vector noise = standard_normal(stretch_.rows()), x = noise + matvec(stretch_, noise);
    return {matvec(factor_in_, x), normal_log_density(sum(square(x)), log_volume_in_, x.size())};
  }

  void start(const Column& deviations) override {
    factor_ = deviations.asDiagonal();
    log_volume_ = deviations.array().log().sum();
    publish();
  }

  /// The precision becomes I - G + G^2 / 2, which is positive definite for any G.
  void improve(const Slopes& slopes, double rate, const Preconditioner& /*precondition*/) override {
    const Eigen::Index size = factor_.rows();
    const Rows slope = slope_in(slopes, stretch_, size);
    Rows step = (slope + slope.transpose()) / 2;
    step *= rate / std::max(1.0, rate * largest_eigenvalue(step));
    const Eigen::LLT<Rows> precision(Rows::Identity(size, size) - step + step * step / 2);
    factor_ = precision.matrixL().solve(Rows(factor_.transpose())).transpose().eval();
    log_volume_ -= precision.matrixLLT().diagonal().array().log().sum();
    publish();
  }

  Column deviations() const override { return factor_.rowwise().norm(); }
  Column times_covariance(const Column& x) const override { return factor_ * (factor_.transpose() * x); }

 private:
  /// In size, and roughly.
  static double largest_eigenvalue(const Rows& m) {
    Column x = scattered(m.rows(), 0);
    for (int k = 0; k < 12; ++k) x = m * x.stableNormalized();
    return x.stableNorm();
  }

  void publish() {
    factor_in_.set(by_rows(factor_));
    log_volume_in_.set(log_volume_);
  }

  Rows factor_;
  double log_volume_ = 0;
  Param<Matrix> stretch_;
  Data<Matrix> factor_in_;
  Data<Real> log_volume_in_;
};

}  // namespace

std::unique_ptr<Spread> diagonal_spread(int size, int rank, Place place) {
  return std::make_unique<DiagonalSpread>(size, rank, place);
}
std::unique_ptr<Spread> dense_spread(int size, Place place) { return std::make_unique<DenseSpread>(size, place); }

Column scattered(Eigen::Index size, std::uint64_t seed) {
  Column x(size);
  for (double& element : x) element = std::ldexp(static_cast<double>((seed = detail::next_seed(seed)) >> 11), -52) - 1;
  return x;
}

}  // namespace montegrad::vi
