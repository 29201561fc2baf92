#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Draws an Int from 0 to the number of outcomes less 1.
class Categorical {
 public:
  static constexpr std::string_view name = "Categorical";
  /// A logit of -inf rules its outcome out.
  static Categorical from_logits(const Vector& logits, Place place = Place::current());
  /// They are divided by their sum.
  static Categorical from_probs(const Vector& probs, Place place = Place::current());

  Real log_prob(Real x) const;
  Real cdf(Real x) const;
  Real log_cdf(Real x) const;
  Real log_survival(Real x) const;
  Real quantile(Real p) const;
  Real entropy() const;
  Support support() const { return Support::finite(log_probs_.size()); }
  Int draw_latent() const;
  static Int from_latent(Int latent) { return latent; }
  Real latent_log_prob(Int latent) const;

  friend Real kl_divergence(const Categorical& p, const Categorical& q);

 private:
  Categorical(const Vector& log_probs, Real least_prob, Place place)
      : log_probs_(log_probs), least_prob_(least_prob), place_(place) {}

  Vector log_probs_;
  Real least_prob_;  // if they were given as probabilities
  Place place_;
};

Real kl_divergence(const Categorical& p, const Categorical& q);

}  // namespace MONTEGRAD_API montegrad
