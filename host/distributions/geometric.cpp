#include "montegrad/distributions/geometric.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"
#include "montegrad/distributions/bernoulli.hpp"

namespace montegrad {

using namespace distributions;

Geometric Geometric::from_prob(Real prob, Place place) {
  const Rule rule = Arguments{name, place}.rule("prob", "above 0 and at most 1", "Try sigmoid of a parameter.");
  return {require(prob, is_above_zero(prob) && prob <= 1, prob, rule, place), place};
}

Geometric Geometric::from_logit(Real logit, Place place) { return from_prob(sigmoid(logit), place); }

Real Geometric::draw() const {
  return Arguments{name, place_}.possible(floor(log(standard_uniform()) / log1p(-prob_)), is_below_one(prob_), prob_,
                                          "prob");
}

Real Geometric::log_prob(Real x) const {
  return restrict_to_support(is_count(x, place_), x_log_y(x, log1p(-prob_)) + log(prob_), place_);
}
Real Geometric::entropy() const { return Bernoulli::from_prob(prob_, place_).entropy() / prob_; }

Real kl_divergence(const Geometric& p, const Geometric& q) {
  return kl_divergence(Bernoulli::from_prob(p.prob_, p.place_), Bernoulli::from_prob(q.prob_, q.place_)) / p.prob_;
}

MONTEGRAD_COUNT_TAILS(Geometric, infinity, Tails::from_above((k + 1) * log1p(-prob_)))

}  // namespace montegrad
