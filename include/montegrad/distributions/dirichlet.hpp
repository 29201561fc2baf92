#pragma once

#include <string_view>

#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// Draws positive elements that sum to 1, with means in proportion to the concentrations.
class Dirichlet {
 public:
  static constexpr std::string_view name = "Dirichlet";
  explicit Dirichlet(const Vector& concentration, Place place = Place::current());

  Real log_prob(const Vector& x) const;
  Real entropy() const;
  static Support support() { return {.low = 0, .high = 1, .joint = Support::Joint::simplex}; }
  int event_size() const { return concentration_.size(); }
  Vector draw_latent() const;
  static Vector from_latent(const Vector& latent);
  Real latent_log_prob(const Vector& latent) const;

  friend Real kl_divergence(const Dirichlet& p, const Dirichlet& q);

 private:
  Vector concentration_;
  Place place_;
};

Real kl_divergence(const Dirichlet& p, const Dirichlet& q);

}  // namespace MONTEGRAD_API montegrad
