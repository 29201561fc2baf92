#include "montegrad/distributions/categorical.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

namespace {

/// Stands in for a log mass of -inf where it is multiplied by a mass of 0.
Vector bounded(const Vector& log_probs) { return max(log_probs, -1e30); }

Tails tails_of(const Vector& log_probs, Real k) {
  const Vector past = cumsum(Vector::filled(log_probs.size(), 1)) - 1 - k;
  // The log of a mask of 0 or 1.
  const auto within = [&](const Vector& room) {
    return logsumexp(log_probs + log(stop_gradient(min(max(room, 0), 1))));
  };
  const Real below = within(1 - past);
  const Real above = within(past);
  return Tails::from_both(below, above);
}

}  // namespace

Categorical Categorical::from_logits(const Vector& logits, Place place) {
  return {Arguments{name, place}.log_probs(logits), 1, place};
}

Categorical Categorical::from_probs(const Vector& probs, Place place) {
  return {Arguments{name, place}.normalised_logs(probs), min(probs), place};
}

Real Categorical::latent_log_prob(Int latent) const { return log_probs_[Index(latent, place_)]; }

Real Categorical::log_prob(Real x) const {
  const int last = log_probs_.size() - 1;
  const Int outcome = min(max(to_int(stop_gradient(min(max(x, 0), last)), place_), 0), last);
  return restrict_to_support(x == outcome, latent_log_prob(outcome), place_);
}

Real Categorical::entropy() const { return -sum(exp(log_probs_) * bounded(log_probs_)); }

Int Categorical::draw_latent() const {
  const int edges = log_probs_.size() - 1;
  // Dividing by the last sum makes it exactly 1, so outcomes of mass 0 at the end are never drawn.
  const Vector sums = cumsum(exp(log_probs_));
  const Int x = edges == 0 ? 0 : search_sorted((sums / max(sums)).slice(0, edges), standard_uniform());
  return Arguments{name, place_}.possible(x, least_prob_ > 0 || min(log_probs_) > -infinity, least_prob_,
                                          "a probability");
}

Real kl_divergence(const Categorical& p, const Categorical& q) {
  Arguments{Categorical::name, p.place_}.same_size(p.log_probs_.size(), q.log_probs_.size(),
                                                   "the two sides of kl_divergence");
  const Vector gaps = bounded(p.log_probs_) - bounded(q.log_probs_);
  return -restrict_to_support(max(gaps) < 1e29, -sum(exp(p.log_probs_) * gaps), p.place_);
}

MONTEGRAD_COUNT_TAILS(Categorical, log_probs_.size() - 1, tails_of(log_probs_, k))

}  // namespace montegrad
