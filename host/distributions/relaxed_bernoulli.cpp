#include "montegrad/distributions/relaxed_bernoulli.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

RelaxedBernoulli RelaxedBernoulli::from_logit(Real temperature, Real logit, Place place) {
  // Beyond this the other outcome has no chance in any precision, and an infinite logit would have no density.
  constexpr double certain = 1e4;
  return {Arguments{name, place}.positive(temperature, "temperature"), min(max(logit, -certain), certain), place};
}

Real RelaxedBernoulli::draw_latent() const {
  return Arguments{name, place_}.not_nan(logit_ / temperature_ + standard_logistic() / temperature_, logit_, "logit");
}

Real RelaxedBernoulli::from_latent(Real latent) { return open_sigmoid(latent); }

Real RelaxedBernoulli::latent_log_prob(Real latent) const {
  return log(temperature_) + log_logistic_density(temperature_ * (latent - logit_ / temperature_)) -
         log_logistic_density(latent);
}

Real RelaxedBernoulli::log_prob(Real x) const {
  const Real latent = logit(x);
  const Real gap = select_smooth(x < 0.5, x, 1 - x);
  const Real log_odds = select_smooth(x < 0.5, -logit_, logit_);  // of the nearer edge
  const Real at_edge = Arguments{name, place_}.at_edge(temperature_ - 1, log_odds - 2 * gap * expm1(min(log_odds, 80)));
  return restrict_to_support(x >= 0 && x <= 1, select_smooth(abs(latent) < infinity, latent_log_prob(latent), at_edge),
                             place_);
}

Real straight_through(Real relaxed) {
  return stop_gradient(select(relaxed > 0.5, 1, 0)) + (relaxed - stop_gradient(relaxed));
}

MONTEGRAD_TAILS(RelaxedBernoulli, Tails::of_logistic(temperature_* logit(x) - logit_).cut_off(x <= 0, x >= 1))

Real RelaxedBernoulli::quantile(Real p) const {
  return with_ends({name, place_}, p, sigmoid((logit(p) + logit_) / temperature_), support());
}

}  // namespace montegrad
