#include "montegrad/distributions/multinomial.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/counts.hpp"

namespace montegrad {

using namespace distributions;

Multinomial::Multinomial(Real trials, const Vector& log_probs, Real least_prob, Place place)
    : trials_(require(trials, is_count(trials, place), trials,
                      Arguments{name, place}.rule("trials", "a whole number from 0 up", "Round it with floor."),
                      place)),
      log_probs_(log_probs),
      least_prob_(least_prob),
      place_(place) {}

Multinomial Multinomial::from_logits(Real trials, const Vector& logits, Place place) {
  return {trials, Arguments{name, place}.log_probs(logits), 1, place};
}

Multinomial Multinomial::from_probs(Real trials, const Vector& probs, Place place) {
  return {trials, Arguments{name, place}.normalised_logs(probs), min(probs), place};
}

/// Poisson counts, given their sum.
Real Multinomial::log_prob(const Vector& x) const {
  Arguments{name, place_}.same_size(log_probs_.size(), x.size(), "the outcomes and the argument of log_prob");
  const auto of_count = [&](Int i) {
    const Real mean = trials_ * exp(log_probs_[i]);
    return restrict_to_support(is_count(x[i], place_), poisson_log_mass(x[i], mean, x[i] - mean), place_);
  };
  const Real counts = sum(x.size(), of_count, place_);
  return restrict_to_support(sum(x) == trials_, counts - poisson_log_mass(trials_, trials_, 0), place_);
}

/// From the last outcome to the first, each takes a binomial share of the trials that are left.
Vector Multinomial::draw() const {
  const int size = log_probs_.size();
  const Vector probs = exp(log_probs_), sums = cumsum(probs), numbers = cumsum(Vector::filled(size, 1)) - 1;
  using State = std::tuple<Vector, Real>;
  const auto take = [&](Int step, const State& state) {
    const auto& [counts, left] = state;
    const Int i = size - 1 - step;
    const Real count = draw_binomial(left, select_smooth(sums[i] > 0, min(probs[i] / sums[i], 1), 0));
    return State(counts + count * max(1 - abs(numbers - Real(i)), 0), left - count);
  };
  const Vector counts = std::get<0>(fold(size, State(Vector::filled(size, 0), trials_), take, place_));
  return Arguments{name, place_}.possible(counts, trials_ == 0 || least_prob_ > 0 || min(log_probs_) > -infinity,
                                          least_prob_, "a probability");
}

}  // namespace montegrad
