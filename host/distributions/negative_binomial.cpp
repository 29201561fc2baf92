#include "montegrad/distributions/negative_binomial.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/counts.hpp"
#include "host/distributions/standard_gamma.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

NegativeBinomial NegativeBinomial::from_prob(Real failures, Real prob, Place place) {
  const Arguments arguments{name, place};
  return {arguments.positive(failures, "failures"),
          require(prob, prob >= 0 && is_below_one(prob), prob,
                  arguments.rule("prob", "at least 0 and below 1", "Try sigmoid of a parameter."), place),
          place};
}

NegativeBinomial NegativeBinomial::from_logit(Real failures, Real logit, Place place) {
  return from_prob(failures, sigmoid(logit), place);
}

Real NegativeBinomial::draw() const {
  const Real rate = failures_ * prob_ / (1 - prob_) * exp(log_gamma_ratio(failures_));
  return Arguments{name, place_}.possible(draw_poisson(rate), is_above_zero(prob_), prob_, "prob");
}

Real NegativeBinomial::log_prob(Real x) const {
  const Real excess = x * (1 - prob_) - failures_ * prob_;
  return restrict_to_support(is_count(x, place_), binomial_log_mass(x, failures_, prob_, excess) - log1p(x / failures_),
                             place_);
}

MONTEGRAD_COUNT_TAILS(NegativeBinomial, infinity, binomial_tails({name, place_}, k, failures_, prob_))

}  // namespace montegrad
