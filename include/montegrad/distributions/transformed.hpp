#pragma once

#include <functional>
#include <limits>
#include <string_view>
#include <utility>

#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {

/// A smooth function that rises, or falls, over all of a distribution's support. It may read parameters.
struct Monotone {
  std::function<Real(Real)> forward, inverse;
  /// The log of the size of forward's slope, at x.
  std::function<Real(Real)> log_slope;
  bool rises = true;
  /// What `forward` tends to where the support has no end: the ends of its range.
  Real low = -std::numeric_limits<double>::infinity();
  Real high = std::numeric_limits<double>::infinity();

  static Monotone exp();
  static Monotone sigmoid();
  static Monotone softplus();
  /// shift + scale * x, for a positive scale.
  static Monotone affine(Real shift, Real scale, Place place = Place::current());
};

/// The distribution of `function.forward(x)`, for x from a continuous distribution of one number.
class Transformed {
 public:
  static constexpr std::string_view name = "Transformed";
  template <Distribution D>
  Transformed(const D& base, Monotone function, Place place = Place::current())
      : function_(std::move(function)),
        support_(image_of(base.support(), place)),
        place_(place),
        log_prob_([base](Real x) { return base.log_prob(x); }),
        sample_(
            [base](const DrawOptions& options, Place where) { return sample_with_log_prob(base, options, where); }) {
    if constexpr (requires(Real x) { base.log_cdf(x), base.log_survival(x), base.quantile(x); }) {
      log_tail_ = [base](Real x, bool below) { return below ? base.log_cdf(x) : base.log_survival(x); };
      quantile_ = [base](Real p) { return base.quantile(p); };
    }
  }

  Real log_prob(Real x) const;
  /// These four throw unless the base has them.
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Support support() const { return support_; }
  Real draw() const { return sample_in_stages({}, {}).value; }
  Sampled<Real> sample_in_stages(const DrawOptions& options, Place place) const;

 private:
  Support image_of(const Support& base, Place place) const;
  void require_cdf() const;

  Monotone function_;
  Support support_;
  Place place_;
  std::function<Real(Real)> log_prob_, quantile_;
  std::function<Sampled<Real>(const DrawOptions&, Place)> sample_;
  std::function<Real(Real, bool)> log_tail_;
};

}  // namespace MONTEGRAD_API montegrad
