#include "montegrad/distributions/binomial.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/counts.hpp"
#include "host/distributions/tails.hpp"
#include "montegrad/distributions/bernoulli.hpp"

namespace montegrad {

using namespace distributions;

Binomial Binomial::from_prob(Real trials, Real prob, Place place) {
  const Arguments arguments{name, place};
  return {require(trials, is_count(trials, place), trials,
                  arguments.rule("trials", "a whole number from 0 up", "Round it with floor."), place),
          arguments.probability(prob, "prob"), place};
}

Binomial Binomial::from_logit(Real trials, Real logit, Place place) { return from_prob(trials, sigmoid(logit), place); }

Real Binomial::draw() const {
  const Arguments arguments{name, place_};
  arguments.warn_if_unresolved(select(prob_ < 1, sqrt((1 - prob_) / (trials_ * prob_)), 1));
  return arguments.possible(draw_binomial(trials_, prob_),
                            trials_ == 0 || (is_above_zero(prob_) && is_below_one(prob_)), prob_, "prob");
}

Real Binomial::log_prob(Real x) const {
  const Real excess = x * (1 - prob_) - (trials_ - x) * prob_;
  return restrict_to_support(is_count(x, place_) && x <= trials_, binomial_log_mass(x, trials_ - x, prob_, excess),
                             place_);
}

Real kl_divergence(const Binomial& p, const Binomial& q) {
  const Rule rule = Arguments{Binomial::name, q.place_}.rule("trials", "the same on both sides of kl_divergence",
                                                             "Estimate it from log_prob.");
  return require(p.trials_, p.trials_ == q.trials_, q.trials_, rule, q.place_) *
         kl_divergence(Bernoulli::from_prob(p.prob_, p.place_), Bernoulli::from_prob(q.prob_, q.place_));
}

MONTEGRAD_COUNT_TAILS(Binomial, trials_, binomial_tails({name, place_}, k, trials_ - k, prob_))

}  // namespace montegrad
