#include "montegrad/distributions/relaxed_categorical.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"

namespace montegrad {

using namespace distributions;

RelaxedCategorical RelaxedCategorical::from_logits(Real temperature, const Vector& logits, Place place) {
  // Below this an outcome has no chance in any precision, and at -inf there would be no density.
  constexpr double impossible = -1e4;
  const Arguments arguments{name, place};
  return {arguments.positive(temperature, "temperature"), max(arguments.log_probs(logits), impossible), place};
}

Vector RelaxedCategorical::draw_latent() const {
  return log_softmax((log_probs_ - log(-log(standard_uniform(log_probs_.size())))) / temperature_);
}

Vector RelaxedCategorical::from_latent(const Vector& latent) { return positive_exp(latent); }

Real RelaxedCategorical::latent_log_prob(const Vector& latent) const {
  const int size = log_probs_.size();
  return lgamma(Real(size)) + (size - 1) * log(temperature_) +
         sum(log_softmax(log_probs_ - temperature_ * latent) - latent);
}

Real RelaxedCategorical::log_prob(const Vector& x) const {
  Arguments{name, place_}.same_size(log_probs_.size(), x.size(), "logits and the argument of log_prob");
  return restrict_to_support(min(x) > 0 && sums_to_one(x), latent_log_prob(log(x)), place_);
}

Vector straight_through(const Vector& relaxed) {
  const Vector largest = floor(relaxed - max(relaxed)) + 1;
  const Vector first_largest = largest * max(2 - cumsum(largest), 0);
  return stop_gradient(first_largest) + (relaxed - stop_gradient(relaxed));
}

}  // namespace montegrad
