#include "montegrad/distributions/poisson.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/counts.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Poisson::Poisson(Real rate, Place place)
    : rate_(require(rate, rate >= 0 && rate < infinity, rate,
                    Arguments{name, place}.rule("rate", "finite and at least 0", "Try exp of a parameter."), place)),
      place_(place) {}

Poisson Poisson::from_log_rate(Real log_rate, Place place) { return Poisson(exp(log_rate), place); }

Real Poisson::draw() const {
  const Arguments arguments{name, place_};
  arguments.warn_if_unresolved(1 / sqrt(rate_));
  const Real k = arguments.possible(draw_poisson(rate_), rate_ > 0, rate_, "rate");
  return detail::scoring_asked() == Scoring::measure_valued ? detail::contrasted(k, rate_, 1, k + 1, k) : k;
}

Real Poisson::log_prob(Real x) const {
  return restrict_to_support(is_count(x, place_), poisson_log_mass(x, rate_, x - rate_), place_);
}

Real kl_divergence(const Poisson& p, const Poisson& q) {
  const Real excess = p.rate_ - q.rate_;
  return poisson_log_mass(p.rate_, p.rate_, 0) - poisson_log_mass(p.rate_, q.rate_, excess);
}

MONTEGRAD_COUNT_TAILS(Poisson, infinity, poisson_tails({name, place_}, k, rate_))

}  // namespace montegrad
