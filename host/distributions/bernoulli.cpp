#include "montegrad/distributions/bernoulli.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Bernoulli Bernoulli::from_logit(Real logit, Place place) { return {logit, true, place}; }
Bernoulli Bernoulli::from_prob(Real prob, Place place) {
  return {Arguments{name, place}.probability(prob, "prob"), false, place};
}

Real Bernoulli::mass(bool outcome) const {
  if (is_logit_) return sigmoid(outcome ? argument_ : -argument_);
  return outcome ? argument_ : 1 - argument_;
}

Real Bernoulli::latent_log_prob(Real latent) const {
  if (is_logit_) return -softplus((1 - 2 * latent) * argument_);
  return select_smooth(latent == 1, log(argument_), log1p(-argument_));
}

Real Bernoulli::log_prob(Real x) const { return restrict_to_support(x == 0 || x == 1, latent_log_prob(x), place_); }

Real Bernoulli::entropy() const {
  const Real entropy = -(x_log_y(mass(true), latent_log_prob(1)) + x_log_y(mass(false), latent_log_prob(0)));
  return is_logit_ ? entropy : Arguments{name, place_}.with_finite_slope(entropy, argument_);
}

Int Bernoulli::draw_latent() const {
  const Arguments arguments{name, place_};
  // Uniforms are finest near 0, so it is the rarer outcome that is compared.
  const Bool one_is_rarer = argument_ < (is_logit_ ? 0 : 0.5);
  const Real rarer = is_logit_ ? sigmoid(-abs(argument_)) : min(argument_, 1 - argument_);
  const Int x =
      select(standard_uniform() < rarer, select(one_is_rarer, Int(1), Int(0)), select(one_is_rarer, Int(0), Int(1)));
  const Int drawn = is_logit_
                        ? arguments.not_nan(x, argument_, "logit")
                        : arguments.possible(x, is_above_zero(argument_) && is_below_one(argument_), argument_, "prob");
  const Scoring scoring = detail::scoring_asked();
  if (scoring == Scoring::plain) return drawn;
  if (scoring == Scoring::measure_valued) return detail::contrasted(drawn, mass(true), 1, Int(1), Int(0));
  // DisARM. The antithetic copy differs whenever the rarer outcome is drawn, and as often when the other is.
  const Bool is_rarer = select(one_is_rarer, drawn == 1, drawn == 0);
  const Int copy = select(is_rarer || standard_uniform() * (1 - rarer) < rarer, 1 - drawn, drawn);
  return detail::contrasted(drawn, is_logit_ ? argument_ : logit(argument_), 0.5 * (1 - rarer) * Real(drawn - copy),
                            drawn, copy);
}

Real kl_divergence(const Bernoulli& p, const Bernoulli& q) {
  const auto term = [&](bool outcome) {
    const Real mass = p.mass(outcome);
    return select_smooth(mass == 0, 0, mass * (p.latent_log_prob(outcome) - q.latent_log_prob(outcome)));
  };
  const Real divergence = term(true) + term(false);
  return p.is_logit_ ? divergence : Arguments{Bernoulli::name, p.place_}.with_finite_slope(divergence, p.argument_);
}

MONTEGRAD_COUNT_TAILS(Bernoulli, 1, Tails{latent_log_prob(0), latent_log_prob(1)})

}  // namespace montegrad
