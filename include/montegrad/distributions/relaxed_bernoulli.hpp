#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// A number between 0 and 1 that nears a Bernoulli draw as the temperature falls, and has a pathwise gradient.
class RelaxedBernoulli {
 public:
  static constexpr std::string_view name = "RelaxedBernoulli";
  static RelaxedBernoulli from_logit(Real temperature, Real logit, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  static Support support() { return {.low = 0, .high = 1}; }
  Real draw_latent() const;
  static Real from_latent(Real latent);
  Real latent_log_prob(Real latent) const;

 private:
  RelaxedBernoulli(Real temperature, Real logit, Place place)
      : temperature_(temperature), logit_(logit), place_(place) {}

  Real temperature_, logit_;
  Place place_;
};

/// The draw rounded to 0 or 1, with the gradient of the relaxed one. That gradient is biased.
Real straight_through(Real relaxed);

}  // namespace MONTEGRAD_API montegrad
