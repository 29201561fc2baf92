// Several draws for one datum. Each function takes from 1 to 4,096, and its body must return its terms, not add_cost
// them. Where a better gradient would be biased, as in a cost that is not linear in the result, it gives the plain one.
#pragma once

#include <concepts>
#include <functional>

#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {
namespace detail {

/// The parts of an importance weight whose one continuous draw is held as a Vector.
struct Reweighed {
  /// It draws, shows the latent to its argument, and returns the log weight.
  std::function<Real(const std::function<void(const Vector&)>&)> log_weight;
  std::function<Real(const Vector&)> log_joint, log_guide;
};

Real weigh_draws(int count, const Reweighed& parts, Place place);

}  // namespace detail

namespace vi {

/// The mean of `count` fresh values of `body`. The baseline of each one's discrete draws is the mean of the others.
Real average(int count, const std::function<Real()>& body, Place place = Place::current());

/// The log of the mean of exp(log_weight()), over `count` fresh values, which must be finite. Discrete draws get VIMCO.
Real importance_weighted(int count, const std::function<Real()>& log_weight, Place place = Place::current());

/// The same, for the log weight log_joint(z) - guide.log_prob(z) of a draw z from the guide. A continuous draw gets the
/// doubly reparameterised gradient. It may call `log_joint` twice.
template <Distribution D, class LogJoint>
Real importance_weighted(int count, const D& guide, const LogJoint& log_joint, Place place = Place::current()) {
  const detail::InLatentForm<D> form{guide};
  using Latent = decltype(form.draw());
  if constexpr (!detail::DrawnInStages<D> && (std::same_as<Latent, Real> || std::same_as<Latent, Vector>)) {
    const auto log_weight = [&](const std::function<void(const Vector&)>& keep) -> Real {
      const auto drawn = form.sample({}, place, [&](const Latent& latent) {
        if constexpr (std::same_as<Latent, Real>)
          keep(Vector::filled(1, latent));
        else
          keep(latent);
      });
      return log_joint(drawn.value) - drawn.log_prob;
    };
    const auto latent_of = [&](const Vector& kept) -> Latent {
      if constexpr (std::same_as<Latent, Real>)
        return kept[Index(0, place)];
      else
        return kept;
    };
    const auto joint_at = [&](const Vector& kept) -> Real {
      Latent latent = latent_of(kept);
      return log_joint(form.value_of(latent));
    };
    const auto guide_at = [&](const Vector& kept) {
      Latent latent = latent_of(kept);
      return form.log_prob(latent);
    };
    return detail::weigh_draws(count, {log_weight, joint_at, guide_at}, place);
  } else {
    const auto log_weight = [&]() -> Real {
      const auto drawn = montegrad::sample_with_log_prob(guide, DrawOptions(), place);
      return log_joint(drawn.value) - drawn.log_prob;
    };
    return importance_weighted(count, std::function<Real()>(log_weight), place);
  }
}

}  // namespace vi
}  // namespace MONTEGRAD_API montegrad
