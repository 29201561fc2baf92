#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// How often each outcome comes in `trials`, as a Vector. `trials` has no gradient, so it must not be a Param.
class Multinomial {
 public:
  static constexpr std::string_view name = "Multinomial";
  /// A logit of -inf rules its outcome out.
  static Multinomial from_logits(Real trials, const Vector& logits, Place place = Place::current());
  /// They are divided by their sum.
  static Multinomial from_probs(Real trials, const Vector& probs, Place place = Place::current());

  Real log_prob(const Vector& x) const;
  Support support() const { return {.low = 0, .high = trials_, .discrete = true}; }
  Vector draw() const;

 private:
  Multinomial(Real trials, const Vector& log_probs, Real least_prob, Place place);

  Real trials_;
  Vector log_probs_;
  Real least_prob_;  // if they were given as probabilities
  Place place_;
};

}  // namespace MONTEGRAD_API montegrad
