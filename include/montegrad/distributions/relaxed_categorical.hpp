#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// The Gumbel-softmax: a point on the simplex that nears a one-hot draw as the temperature falls.
class RelaxedCategorical {
 public:
  static constexpr std::string_view name = "RelaxedCategorical";
  static RelaxedCategorical from_logits(Real temperature, const Vector& logits, Place place = Place::current());

  Real log_prob(const Vector& x) const;
  static Support support() { return {.low = 0, .high = 1, .joint = Support::Joint::simplex}; }
  int event_size() const { return log_probs_.size(); }
  Vector draw_latent() const;
  static Vector from_latent(const Vector& latent);
  Real latent_log_prob(const Vector& latent) const;

 private:
  RelaxedCategorical(Real temperature, const Vector& log_probs, Place place)
      : temperature_(temperature), log_probs_(log_probs), place_(place) {}

  Real temperature_;
  Vector log_probs_;
  Place place_;
};

/// The one-hot vector of the draw's largest element, with the gradient of the relaxed draw. That gradient is biased.
Vector straight_through(const Vector& relaxed);

}  // namespace MONTEGRAD_API montegrad
