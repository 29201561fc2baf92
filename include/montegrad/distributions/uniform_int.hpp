#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Draws an Int from 0 to `count - 1`, such as the number of a data row.
class UniformInt {
 public:
  static constexpr std::string_view name = "UniformInt";
  /// `count` is at most 2^30.
  explicit UniformInt(int count, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  Support support() const { return Support::finite(count_); }
  Int draw_latent() const;
  static Int from_latent(Int latent) { return latent; }
  Real latent_log_prob(Int latent) const;

 private:
  int count_;
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
